#include "embedded.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>
#include <thread>

namespace skiff::bench {
namespace {

constexpr std::string_view kPrefix = "/key/";

}  // namespace

void Fill(Kv& kv, int64_t first, int64_t end) {
  while (first < end) {
    TxnRequest txn;
    while (first < end && txn.then.size() < 100) {
      txn.then.emplace_back(PutRequest{Key(kPrefix, first++), std::string(Noise(kValueBytes))});
    }
    Require(kv.Txn(std::move(txn)).ok(), "keys can be loaded");
  }
}

Figure Repeat(int threads, Time::duration duration, const std::function<void()>& step) {
  Stopwatch whole(getpid());
  std::atomic<int64_t> count = 0;
  std::vector<std::future<Stopwatch>> running(threads);
  for (std::future<Stopwatch>& thread : running) {
    thread = std::async(std::launch::async, [&, end = Time::now() + duration] {
      Stopwatch own(getpid());
      int64_t steps = 0;
      for (Time::time_point start; (start = Time::now()) < end; ++steps) {
        step();
        own.Note(start);
      }
      count += steps;
      return own;
    });
  }
  for (std::future<Stopwatch>& thread : running) whole.Merge(thread.get());
  return whole.Rate(count);
}

void GetAny(Kv& kv, int64_t keys) {
  Require(kv.Get(Key(kPrefix, Random(keys))).value().value().value.size() == kValueBytes,
          "a get gives the value");
}

void PutAny(Kv& kv, int64_t keys) {
  Require(kv.Put(Key(kPrefix, Random(keys)), std::string(Noise(kValueBytes))).ok(),
          "a put succeeds");
}

EmbeddedFigures EmbeddedSkiff(const Settings& settings) {
  const std::filesystem::path directory = settings.scratch / "embedded";
  std::unique_ptr<Node> node = Node::Open(directory).value();
  Fill(*node, 0, settings.keys);
  Settle(getpid());
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  const EmbeddedFigures figures{
      Repeat(cores, settings.duration, [&] { GetAny(*node, settings.keys); }),
      Repeat(kInFlight, settings.put_duration(), [&] { PutAny(*node, settings.keys); })};
  node.reset();
  std::filesystem::remove_all(directory);
  return figures;
}

EmbeddedFigures EmbeddedEtcd(const Settings& settings) {
  const std::filesystem::path directory = settings.scratch / "embedded";
  const std::string results = directory / "results";
  std::string words[] = {settings.programs / "etcd-embedded", directory,
                         std::to_string(settings.keys),
                         std::to_string(Milliseconds(settings.duration)) + "ms",
                         std::to_string(Milliseconds(settings.put_duration())) + "ms"};
  char* arguments[] = {words[0].data(), words[1].data(), words[2].data(),
                       words[3].data(), words[4].data(), nullptr};
  pid_t pid = 0;
  int status = -1;
  if (posix_spawn(&pid, arguments[0], nullptr, nullptr, arguments, environ) == 0)
    waitpid(pid, &status, 0);
  Require(status == 0, words[0] + " runs");

  EmbeddedFigures figures;
  std::ifstream file(results);
  for (Figure* figure : {&figures.get, &figures.put}) {
    file >> figure->value >> figure->p50_ms >> figure->p99_ms >> figure->cpu_us;
  }
  Require(file.good(), "its results can be read");
  std::filesystem::remove_all(directory);
  return figures;
}

}  // namespace skiff::bench
