#include "store/rocksdb/thread_pool_env.h"

#include <rocksdb/env.h>
#include <rocksdb/threadpool.h>

namespace skiff {
namespace {

class ThreadPoolEnv final : public rocksdb::EnvWrapper {
 public:
  using EnvWrapper::EnvWrapper;

  ~ThreadPoolEnv() override {
    flushes_->WaitForJobsAndJoinAllThreads();
    compactions_->WaitForJobsAndJoinAllThreads();
  }

  void Schedule(void (*job)(void*), void* argument, Priority priority, void*,
                void (*)(void*)) override {
    pool(priority).SubmitJob([job, argument] { job(argument); });
  }
  // RocksDB then waits for the jobs, which see that they are not wanted and return at once.
  int UnSchedule(void*, Priority) override { return 0; }

  int GetBackgroundThreads(Priority priority) override {
    return priority == BOTTOM ? 0 : pool(priority).GetBackgroundThreads();
  }
  unsigned GetThreadPoolQueueLen(Priority priority) const override {
    return pool(priority).GetQueueLen();
  }
  void SetBackgroundThreads(int count, Priority priority) override {
    pool(priority).SetBackgroundThreads(count);
  }
  void IncBackgroundThreadsIfNeeded(int count, Priority priority) override {
    if (count > GetBackgroundThreads(priority)) SetBackgroundThreads(count, priority);
  }

 private:
  rocksdb::ThreadPool& pool(Priority priority) const {
    return priority == HIGH ? *flushes_ : *compactions_;
  }

  const std::unique_ptr<rocksdb::ThreadPool> flushes_{rocksdb::NewThreadPool(1)};
  const std::unique_ptr<rocksdb::ThreadPool> compactions_{rocksdb::NewThreadPool(1)};
};

}  // namespace

std::unique_ptr<rocksdb::Env> WithOwnThreadPools(rocksdb::Env& base) {
  return std::make_unique<ThreadPoolEnv>(&base);
}

}  // namespace skiff
