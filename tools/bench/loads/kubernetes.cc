// What kube-apiserver asks of its store, all at once. Lists and compactions are paced by the
// updates and not by the clock, so an update brings the same other work on a fast server as on a
// slow one. The rate is of updates, and a round lasts until all that they brought is done.

#include "loads/keys.h"
#include "loads/loads.h"
#include "loads/ranges.h"

namespace skiff::bench {
namespace {

// The keys are divided among this many kinds of resource. Each has a watch, and is listed whole.
constexpr int kResources = 10;
constexpr int64_t kUpdatesPerPage = kPageKeys;

class Mix {
 public:
  explicit Mix(Served& server)
      : server_(server),
        client_(server.Connect()),
        updater_(server, *client_),
        resource_keys_(server.keys() / kResources),
        updates_per_compaction_(server.keys() / 5),
        pager_(0, resource_keys_) {
    for (int resource = 0; resource < kResources; ++resource) {
      const int64_t first = resource * resource_keys_;
      const int64_t end = resource == kResources - 1 ? server.keys() : first + resource_keys_;
      H2Client::Call& stream = client_->Stream(
          kWatch, [this, resource](std::string_view reply) { OnWatchReply(resource, reply); });
      H2Client::Send(stream, WatchOf(Key(first), Key(end), 0, /*prev_kv=*/true));
    }
    client_->RunUntil([this] { return watches_ == kResources; });
  }

  Figure Run(Time::duration length) {
    Stopwatch whole(server_.pid());
    const Figure updates =
        Drive(server_, *client_, kInFlight, For(length), [this](int64_t, Done done) {
          updater_.UpdateAny(std::move(done));
          ++updates_;
          if (updates_ % kUpdatesPerPage == 0 && ++pages_owed_ == 1) ReadPage();
          if (updates_ % updates_per_compaction_ == 0) MaybeCompact();
        });
    client_->RunUntil([this] { return events_ >= updates_ && pages_owed_ == 0 && !compacting_; });
    Require(events_ == updates_, "each event comes once");
    Figure figure = whole.Rate(updates.count);
    figure.p50_ms = updates.p50_ms;
    figure.p99_ms = updates.p99_ms;
    return figure;
  }

 private:
  void OnWatchReply(int resource, std::string_view reply) {
    const int64_t events_before = events_;
    const auto visit = [&](const ProtoField& event) {
      if (event.number != kEventsField) return;
      ++events_;
      const int64_t revision = FieldOf(FieldOf(event.bytes, 2).bytes, 3).value;
      Require(std::exchange(watched_[resource], revision) < revision, "events come in order");
      Require(FieldOf(FieldOf(event.bytes, 3).bytes, 5).bytes.size() == kObjectBytes,
              "an event has the previous value");
    };
    Require(ForEachField(reply, "reply", visit).ok(), "a reply can be read");
    if (events_ > events_before) return;
    Require(IsCreation(reply), "a watch is created, and lasts");
    ++watches_;
  }

  void ReadPage() {
    if (pager_.is_done()) pager_ = Pager(Random(kResources) * resource_keys_, resource_keys_);
    client_->Unary(kRange, pager_.Request(), [this](std::string_view page) {
      pager_.Accept(page);
      listed_ = pager_.revision();
      if (--pages_owed_ > 0) ReadPage();
    });
  }

  // Like kube-apiserver, it compacts up to where the store stood at the previous compaction. That
  // point is one which every watch and the list had reached, so none of them is cut off.
  void MaybeCompact() {
    if (compacting_) return;
    const int64_t revision = std::exchange(reached_, std::min(std::ranges::min(watched_), listed_));
    if (revision <= compacted_) return;
    compacted_ = revision;
    compacting_ = true;
    client_->Unary(kCompact, Message({{1, revision}}), [this](std::string_view reply) {
      Require(RevisionOf(reply) >= compacted_, "a compaction is accepted");
      compacting_ = false;
    });
  }

  Served& server_;
  const std::shared_ptr<H2Client> client_;
  Updater updater_;
  const int64_t resource_keys_;
  const int64_t updates_per_compaction_;
  Pager pager_;

  int64_t updates_ = 0;
  int64_t watches_ = 0;
  int64_t events_ = 0;
  int64_t pages_owed_ = 0;
  bool compacting_ = false;

  // These are revisions.
  int64_t watched_[kResources] = {};
  int64_t listed_ = 0;
  int64_t reached_ = 0;
  int64_t compacted_ = 0;
};

}  // namespace

Round KubernetesMix(Served& server) {
  return [mix = std::make_shared<Mix>(server)](Time::duration length) -> Figures {
    return {mix->Run(length)};
  };
}

}  // namespace skiff::bench
