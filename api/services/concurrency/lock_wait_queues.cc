#include "api/services/concurrency/lock_wait_queues.h"

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "api/services/concurrency/list_watch.h"

namespace skiff {

// The contenders for one name, and those of them who wait here. The tickets keep it alive, and all
// its work is done on one executor.
class WaitingRoom::Line : public std::enable_shared_from_this<Line> {
 public:
  struct Waiter {
    lock_recipe::Place place;
    Done<Nothing> done;
  };

  Line(std::shared_ptr<WaitingRoom> room, std::string name, std::shared_ptr<Executor> executor)
      : room_(std::move(room)), name_(std::move(name)), executor_(std::move(executor)) {}
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line() { room_->Forget(name_, this); }

  // Any thread may call.
  Ticket Admit(Engine& engine, const std::shared_ptr<Waiter>& waiter) {
    ResumeOn(executor_, weak_from_this(), [this, &engine, waiter] { Add(engine, waiter); })();
    return {nullptr, [line = shared_from_this(), waiter](void*) {
              ResumeOn(line->executor_, line, [line = line.get(), waiter] {
                line->waiters_.erase({waiter->place.created, waiter});
              })();
            }};
  }

 private:
  using Waiters = std::set<std::pair<Revision, std::shared_ptr<Waiter>>>;

  void Add(Engine& engine, const std::shared_ptr<Waiter>& waiter) {
    if (!error_.ok()) return waiter->done(error_);
    MaybeWake(waiters_.emplace(waiter->place.created, waiter).first);
    if (follower_) return;
    follower_.emplace(engine, TheNode(), executor_, weak_from_this(),
                      RangeRequest{.keys = lock_recipe::Line(name_), .keys_only = true});
    Follow(*follower_);
  }

  void Follow(Follower& follower) {
    follower.Next([this, &follower](absl::StatusOr<Follower::Update> update) {
      if (!update.ok()) return Fail(update.status());
      revision_ = update->revision;
      update->kvs ? Replace(*update->kvs) : Apply(update->events);
      Follow(follower);
    });
  }

  void Replace(const std::vector<KeyValue>& kvs) {
    created_.clear();
    order_.clear();
    for (const KeyValue& kv : kvs) Insert(kv);
    for (auto waiter = waiters_.begin(); waiter != waiters_.end();) MaybeWake(waiter++);
  }

  void Apply(const std::vector<SharedEvent>& events) {
    std::vector<Revision> affected;
    for (const SharedEvent& event : events) {
      if (event->type == Event::Type::kPut) {
        Insert(event->kv);
      } else if (const auto gone = created_.extract(event->kv.key)) {
        order_.erase(order_.find(gone.mapped()));
        affected.push_back(gone.mapped());
      }
    }
    if (!order_.empty()) affected.push_back(*order_.begin());
    for (const Revision created : affected) {
      auto waiter = waiters_.lower_bound({created, nullptr});
      while (waiter != waiters_.end() && waiter->first == created) MaybeWake(waiter++);
    }
  }

  void Insert(const KeyValue& kv) {
    if (created_.emplace(kv.key, kv.create_revision).second) order_.insert(kv.create_revision);
  }

  bool MustWait(const lock_recipe::Place& place) const {
    if (place.created > revision_) return true;  // Our copy has yet to show it.
    const auto it = created_.find(place.key);
    return it != created_.end() && it->second == place.created && *order_.begin() < place.created;
  }

  void MaybeWake(Waiters::iterator waiter) {
    if (MustWait(waiter->second->place)) return;
    waiter->second->done(Nothing());
    waiters_.erase(waiter);
  }

  void Fail(absl::Status error) {
    room_->Forget(name_, this);
    error_ = std::move(error);
    for (const auto& [created, waiter] : std::exchange(waiters_, {})) waiter->done(error_);
  }

  const std::shared_ptr<WaitingRoom> room_;
  const std::string name_;
  const std::shared_ptr<Executor> executor_;
  std::optional<Follower> follower_;
  absl::Status error_;
  Waiters waiters_;

  // The line as it was at `revision_`: each key's create revision, and those revisions in order.
  Revision revision_;
  std::map<std::string, Revision> created_;
  std::multiset<Revision> order_;
};

WaitingRoom::Ticket WaitingRoom::Wait(Engine& engine, std::shared_ptr<Executor> executor,
                                      const std::string& name, lock_recipe::Place place,
                                      Done<Nothing> done) {
  std::shared_ptr<Line> line;
  {
    const MutexLock lock(mutex_);
    Entry& entry = lines_[name];
    line = entry.line.lock();
    if (line == nullptr) {
      line = std::make_shared<Line>(shared_from_this(), name, std::move(executor));
      entry = {line.get(), line};
    }
  }
  return line->Admit(
      engine, std::make_shared<Line::Waiter>(Line::Waiter{std::move(place), std::move(done)}));
}

void WaitingRoom::Forget(const std::string& name, const Line* line) {
  const MutexLock lock(mutex_);
  const auto it = lines_.find(name);
  if (it != lines_.end() && it->second.address == line) lines_.erase(it);
}

}  // namespace skiff
