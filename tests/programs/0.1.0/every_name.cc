// Usage: every_name
// Uses every public name in the headers of release 0.1.0, in the ways that a program could. It
// works in the current directory, and prints "ok" unless something has changed its meaning.

#include <skiff/admission_controller.h>
#include <skiff/client.h>
#include <skiff/clock.h>
#include <skiff/error.h>
#include <skiff/kv.h>
#include <skiff/lease.h>
#include <skiff/lock.h>
#include <skiff/machine_id_guard.h>
#include <skiff/machine_lease_manager.h>
#include <skiff/machine_lease_store.h>
#include <skiff/node.h>
#include <skiff/node_options.h>
#include <skiff/requests.h>
#include <skiff/server.h>
#include <skiff/session.h>
#include <skiff/snowflake.h>
#include <skiff/types.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <type_traits>

#define EXPECT(...) ((__VA_ARGS__) ? void() : Fail(__LINE__, #__VA_ARGS__))

// The release had no hash for its types, so a program wrote its own.
template <>
struct std::hash<skiff::LeaseId> {
  size_t operator()(skiff::LeaseId id) const { return id.value; }
};

// From snippets.cc.
namespace snippet1 {
absl::Status Greet();
}
namespace snippet2 {
absl::StatusOr<std::unique_ptr<skiff::Kv>> Open(bool embedded);
}
namespace snippet3 {
absl::Status Increment(skiff::Kv& kv, const std::string& key);
}
namespace snippet5 {
absl::Status Publish(skiff::Kv& kv, const std::string& report);
}
namespace snippet7 {
absl::StatusOr<int64_t> OneId(skiff::Kv& kv);
}

namespace {

using namespace skiff;
using namespace std::chrono_literals;
using absl::Status;
using absl::StatusOr;
using std::string;
using std::string_view;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;
using std::chrono::seconds;

[[noreturn]] void Fail(int line, const char* condition) {
  std::cerr << "every_name.cc:" << line << ": " << condition << "\n";
  std::_Exit(1);
}

// A program may have stored an enumerator as its number.
template <auto... values>
constexpr bool kCountFromZero = [] {
  int next = 0;
  return ((static_cast<int>(values) == next++) && ...);
}();

static_assert(
    kCountFromZero<Error::kEmptyKey, Error::kKeyNotFound, Error::kValueProvided,
                   Error::kLeaseProvided, Error::kTooManyOps, Error::kDuplicateKey,
                   Error::kInvalidSort, Error::kRequestTooLarge, Error::kCompacted,
                   Error::kFutureRevision, Error::kEmptyWatchRange, Error::kDuplicateWatchId,
                   Error::kLeaseNotFound, Error::kLeaseExists, Error::kLeaseTtlTooLarge,
                   Error::kTooManyRequests, Error::kStopped, Error::kMachineIdOverflow,
                   Error::kMachineIdLost, Error::kNoSpace, Error::kCorrupt, Error::kAuthNotEnabled,
                   Error::kLoginFailed, Error::kNoIdentity, Error::kInvalidToken,
                   Error::kStaleToken, Error::kUserNotFound, Error::kPermissionDenied>);

// Only Error is said to grow. These switches have no default, so a new enumerator draws a warning.
constexpr int Number(SortOrder value) {
  switch (value) {
    case SortOrder::kNone:
      return 0;
    case SortOrder::kAscend:
      return 1;
    case SortOrder::kDescend:
      return 2;
  }
  return -1;
}

constexpr int Number(SortTarget value) {
  switch (value) {
    case SortTarget::kKey:
      return 0;
    case SortTarget::kVersion:
      return 1;
    case SortTarget::kCreateRevision:
      return 2;
    case SortTarget::kModRevision:
      return 3;
    case SortTarget::kValue:
      return 4;
  }
  return -1;
}

constexpr int Number(Compare::Target value) {
  switch (value) {
    case Compare::Target::kVersion:
      return 0;
    case Compare::Target::kCreateRevision:
      return 1;
    case Compare::Target::kModRevision:
      return 2;
    case Compare::Target::kValue:
      return 3;
    case Compare::Target::kLease:
      return 4;
  }
  return -1;
}

constexpr int Number(Compare::Relation value) {
  switch (value) {
    case Compare::Relation::kEqual:
      return 0;
    case Compare::kGreater:
      return 1;
    case Compare::kLess:
      return 2;
    case Compare::kNotEqual:
      return 3;
  }
  return -1;
}

constexpr int Number(Event::Type value) {
  switch (value) {
    case Event::Type::kPut:
      return 0;
    case Event::Type::kDelete:
      return 1;
  }
  return -1;
}

constexpr int Number(LogLevel value) {
  switch (value) {
    case LogLevel::kDebug:
      return 0;
    case LogLevel::kInfo:
      return 1;
    case LogLevel::kWarning:
      return 2;
    case LogLevel::kError:
      return 3;
  }
  return -1;
}

template <typename Enum>
constexpr bool HasNumbers(int count) {
  for (int i = 0; i < count; ++i) {
    if (Number(static_cast<Enum>(i)) != i) return false;
  }
  return true;
}

static_assert(HasNumbers<SortOrder>(3) && HasNumbers<SortTarget>(5));
static_assert(HasNumbers<Compare::Target>(5) && HasNumbers<Compare::Relation>(4));
static_assert(HasNumbers<Event::Type>(2) && HasNumbers<LogLevel>(4));

static_assert(Revision(3) + 2 - 1 == Revision(4) && Revision() < Revision(1));
static_assert(Revision(3).value == 3 && LeaseId(7).value == 7 && !LeaseId() &&
              LeaseId(1) < LeaseId(2));
static_assert(std::is_same_v<Timestamp, std::chrono::sys_time<milliseconds>>);
static_assert(std::is_same_v<Clock::Duration, nanoseconds>);
static_assert(std::is_copy_assignable_v<Election> &&
              std::is_copy_assignable_v<MachineLeaseManager>);
static_assert(std::is_nothrow_move_constructible_v<AdmissionController::Permit>);
static_assert(AdmissionController::kMaxCapacity >= 1'000'000 &&
              AdmissionController::kMaxQueued >= 1024);
static_assert(AdmissionController::kMaxPriority >= 1024 &&
              AdmissionController::kMaxTimeout >= 1min);
static_assert(MachineLeaseManager::kForever == milliseconds::max());

// The program's own implementations of the interfaces.

class OwnClock final : public Clock {
 public:
  Instant Now() const override { return Instant(Duration(elapsed.load())); }
  Timestamp WallTime() const override { return Timestamp(1000s); }

  std::atomic<nanoseconds> elapsed{1s};
};

class OwnWatcher final : public Watcher {
 public:
  explicit OwnWatcher(std::unique_ptr<Watcher> inner) : inner_(std::move(inner)) {}
  StatusOr<WatchResponse> Next(nanoseconds timeout) override { return inner_->Next(timeout); }
  void RequestProgress() override { inner_->RequestProgress(); }
  void Cancel() override { inner_->Cancel(); }

 private:
  std::unique_ptr<Watcher> inner_;
};

class OwnKv final : public Kv {
 public:
  explicit OwnKv(Kv& inner) : inner_(inner) {}
  using Kv::Grant;
  using Kv::Put;
  using Kv::TimeToLive;
  StatusOr<RangeResponse> Range(RangeRequest r) override { return inner_.Range(r); }
  StatusOr<PutResponse> Put(PutRequest r) override { return inner_.Put(r); }
  StatusOr<DeleteResponse> DeleteRange(DeleteRequest r) override { return inner_.DeleteRange(r); }
  StatusOr<TxnResponse> Txn(TxnRequest r) override { return inner_.Txn(r); }
  StatusOr<Revision> Compact(CompactRequest r) override { return inner_.Compact(r); }
  StatusOr<std::unique_ptr<Watcher>> Watch(WatchRequest r) override {
    auto watcher = inner_.Watch(r);
    if (!watcher.ok()) return watcher.status();
    return std::make_unique<OwnWatcher>(*std::move(watcher));
  }
  StatusOr<LeaseResponse> Grant(seconds ttl, LeaseId id) override { return inner_.Grant(ttl, id); }
  StatusOr<LeaseResponse> KeepAlive(LeaseId id) override { return inner_.KeepAlive(id); }
  StatusOr<Revision> Revoke(LeaseId id) override { return inner_.Revoke(id); }
  StatusOr<TimeToLiveResponse> TimeToLive(LeaseId id, bool keys) override {
    return inner_.TimeToLive(id, keys);
  }
  StatusOr<std::vector<LeaseId>> Leases() override { return inner_.Leases(); }
  StatusOr<TimeResponse> Time() override { return inner_.Time(); }

 private:
  Kv& inner_;
};

class OwnStore final : public MachineLeaseStore {
 public:
  explicit OwnStore(Kv& kv) : inner_(NewMachineLeaseStore(kv)) {}
  StatusOr<Timestamp> ServerTime() override { return inner_->ServerTime(); }
  StatusOr<std::optional<MachineLease>> Find(string_view space, string_view name) override {
    return inner_->Find(space, name);
  }
  StatusOr<std::vector<MachineLease>> List(string_view space, int32_t first, int limit) override {
    return inner_->List(space, first, limit);
  }
  StatusOr<string> NextNamespace(string_view after) override {
    return inner_->NextNamespace(after);
  }
  Written ClaimReleased(const MachineClaim& c) override { return inner_->ClaimReleased(c); }
  Written ClaimNew(const MachineClaim& c) override { return inner_->ClaimNew(c); }
  Written ClaimExpired(const MachineClaim& c, Timestamp cutoff) override {
    return inner_->ClaimExpired(c, cutoff);
  }
  Written ClaimOwn(const MachineLease& l, bool stable, Timestamp until) override {
    return inner_->ClaimOwn(l, stable, until);
  }
  Written Renew(const MachineLease& l, Timestamp until) override { return inner_->Renew(l, until); }
  Written Release(const MachineLease& l, std::optional<Timestamp> mark) override {
    return inner_->Release(l, mark);
  }
  Written Evict(const MachineLease& l) override { return inner_->Evict(l); }

 private:
  std::unique_ptr<MachineLeaseStore> inner_;
};

struct OwnSession final : Session {
  LeaseId id() const override { return LeaseId(1); }
  Status status() const override { return {}; }
  std::stop_token ended() const override { return {}; }
  Status Close() override { return {}; }
};

struct OwnLeadership final : Leadership {
  Compare IsHeld() const override { return {}; }
  Revision fencing_token() const override { return Revision(1); }
  Status status() const override { return {}; }
  std::stop_token ended() const override { return {}; }
  Status Release() override { return {}; }
  Status Proclaim(string) override { return {}; }
};

struct OwnGuard final : MachineIdGuard {
  int32_t machine_id() const override { return 1; }
  const string& instance() const override { return name; }
  StatusOr<Window> window() const override { return Window{Timestamp(1s), Timestamp(2s)}; }
  std::stop_token ended() const override { return {}; }
  Status Release(Timestamp) override { return {}; }

  string name;
};

struct OwnSnowflake final : Snowflake {
  StatusOr<int64_t> Next(nanoseconds) override { return 1; }
  int32_t machine_id() const override { return 1; }
  Parts Split(int64_t) const override { return {Timestamp(1s), 2, 3}; }
};

struct OwnServer final : Server {
  const std::vector<string>& urls() const override { return list; }

  std::vector<string> list;
};

void UseOwnClasses() {
  const std::unique_ptr<Session> session = std::make_unique<OwnSession>();
  const std::unique_ptr<Lock> lock = std::make_unique<OwnLeadership>();
  const std::unique_ptr<MachineIdGuard> guard = std::make_unique<OwnGuard>();
  const std::unique_ptr<Snowflake> ids = std::make_unique<OwnSnowflake>();
  const std::unique_ptr<Server> server = std::make_unique<OwnServer>();
  EXPECT(session->Close().ok() && lock->Release().ok() && ids->Next().value() == 1 &&
         server->urls().empty());
  EXPECT(guard->window()->watermark == Timestamp(1s) &&
         guard->window()->reserved_until == Timestamp(2s));
  EXPECT(ids->Split(0).time == Timestamp(1s) && ids->Split(0).machine_id == 2 &&
         ids->Split(0).sequence == 3);
}

// Each struct is initialised by name and by position, and must come out the same.
void UseInitialisers() {
  using Texts = std::vector<string>;
  const OwnClock clock;
  const std::stop_source source;
  for (const auto& x : {KeyValue{.key = "k",
                                 .value = "v",
                                 .create_revision = Revision(1),
                                 .mod_revision = Revision(2),
                                 .version = 3,
                                 .lease = LeaseId(4)},
                        KeyValue{"k", "v", Revision(1), Revision(2), 3, LeaseId(4)}}) {
    EXPECT(x.key == "k" && x.value == "v" && x.create_revision == Revision(1) &&
           x.mod_revision == Revision(2) && x.version == 3 && x.lease == LeaseId(4));
  }
  for (const auto& x :
       {Event{.type = Event::Type::kDelete, .kv = KeyValue{"k"}, .prev_kv = KeyValue{"p"}},
        Event{Event::Type::kDelete, KeyValue{"k"}, KeyValue{"p"}}}) {
    EXPECT(x.type == Event::Type::kDelete && x.kv == KeyValue{"k"} && x.prev_kv == KeyValue{"p"});
  }
  for (const auto& x :
       {RangeRequest{.keys = KeyRange("k"),
                     .limit = 1,
                     .revision = Revision(2),
                     .sort_order = SortOrder::kAscend,
                     .sort_target = SortTarget::kValue,
                     .keys_only = true,
                     .count = false,
                     .count_only = true,
                     .min_mod_revision = Revision(3),
                     .max_mod_revision = Revision(4),
                     .min_create_revision = Revision(5),
                     .max_create_revision = Revision(6)},
        RangeRequest{KeyRange("k"), 1, Revision(2), SortOrder::kAscend, SortTarget::kValue, true,
                     false, true, Revision(3), Revision(4), Revision(5), Revision(6)}}) {
    EXPECT(x.keys == KeyRange("k") && x.limit == 1 && x.revision == Revision(2) &&
           x.sort_order == SortOrder::kAscend && x.sort_target == SortTarget::kValue &&
           x.keys_only && !x.count && x.count_only && x.min_mod_revision == Revision(3) &&
           x.max_mod_revision == Revision(4) && x.min_create_revision == Revision(5) &&
           x.max_create_revision == Revision(6));
  }
  for (const auto& x :
       {RangeResponse{
            .revision = Revision(1), .kvs = std::vector<KeyValue>(2), .more = true, .count = 3},
        RangeResponse{Revision(1), std::vector<KeyValue>(2), true, 3}}) {
    EXPECT(x.revision == Revision(1) && x.kvs == std::vector<KeyValue>(2) && x.more &&
           x.count == 3);
  }
  for (const auto& x : {PutRequest{.key = "k",
                                   .value = "v",
                                   .lease = LeaseId(1),
                                   .prev_kv = true,
                                   .ignore_value = false,
                                   .ignore_lease = true},
                        PutRequest{"k", "v", LeaseId(1), true, false, true}}) {
    EXPECT(x.key == "k" && x.value == "v" && x.lease == LeaseId(1) && x.prev_kv &&
           !x.ignore_value && x.ignore_lease);
  }
  for (const auto& x : {PutResponse{.revision = Revision(1), .prev_kv = KeyValue{"k"}},
                        PutResponse{Revision(1), KeyValue{"k"}}}) {
    EXPECT(x.revision == Revision(1) && x.prev_kv == KeyValue{"k"});
  }
  for (const auto& x : {DeleteRequest{.keys = KeyRange("k"), .prev_kv = true},
                        DeleteRequest{KeyRange("k"), true}}) {
    EXPECT(x.keys == KeyRange("k") && x.prev_kv);
  }
  for (const auto& x :
       {DeleteResponse{.revision = Revision(1), .deleted = 2, .prev_kvs = std::vector<KeyValue>(3)},
        DeleteResponse{Revision(1), 2, std::vector<KeyValue>(3)}}) {
    EXPECT(x.revision == Revision(1) && x.deleted == 2 && x.prev_kvs == std::vector<KeyValue>(3));
  }
  for (const auto& x : {Compare{.keys = KeyRange("k"),
                                .target = Compare::Target::kLease,
                                .relation = Compare::kLess,
                                .number = 1,
                                .value = "v"},
                        Compare{KeyRange("k"), Compare::Target::kLease, Compare::kLess, 1, "v"}}) {
    EXPECT(x.keys == KeyRange("k") && x.target == Compare::Target::kLease &&
           x.relation == Compare::kLess && x.number == 1 && x.value == "v");
  }
  for (const auto& x :
       {TxnResponse{
            .revision = Revision(1), .succeeded = true, .responses = std::vector<OpResponse>(2)},
        TxnResponse{Revision(1), true, std::vector<OpResponse>(2)}}) {
    EXPECT(x.revision == Revision(1) && x.succeeded && x.responses == std::vector<OpResponse>(2));
  }
  for (const auto& x : {CompactRequest{.revision = Revision(1), .physical = true},
                        CompactRequest{Revision(1), true}}) {
    EXPECT(x.revision == Revision(1) && x.physical);
  }
  for (const auto& x : {WatchRequest{.keys = KeyRange("k"),
                                     .start_revision = Revision(1),
                                     .prev_kv = true,
                                     .no_put = false,
                                     .no_delete = true,
                                     .progress_notify = false},
                        WatchRequest{KeyRange("k"), Revision(1), true, false, true, false}}) {
    EXPECT(x.keys == KeyRange("k") && x.start_revision == Revision(1) && x.prev_kv && !x.no_put &&
           x.no_delete && !x.progress_notify);
  }
  for (const auto& x : {WatchResponse{.revision = Revision(1), .events = std::vector<Event>(2)},
                        WatchResponse{Revision(1), std::vector<Event>(2)}}) {
    EXPECT(x.revision == Revision(1) && x.events == std::vector<Event>(2));
  }
  for (const auto& x : {LeaseResponse{.revision = Revision(1), .id = LeaseId(2), .ttl = 3s},
                        LeaseResponse{Revision(1), LeaseId(2), 3s}}) {
    EXPECT(x.revision == Revision(1) && x.id == LeaseId(2) && x.ttl == 3s);
  }
  for (const auto& x :
       {TimeToLiveResponse{
            .revision = Revision(1), .remaining = 2s, .granted = 3s, .keys = Texts{"k"}},
        TimeToLiveResponse{Revision(1), 2s, 3s, Texts{"k"}}}) {
    EXPECT(x.revision == Revision(1) && x.remaining == 2s && x.granted == 3s &&
           x.keys == Texts{"k"});
  }
  for (const auto& x : {TimeResponse{.now = Timestamp(1s), .watermark_floor = Timestamp(2s)},
                        TimeResponse{Timestamp(1s), Timestamp(2s)}}) {
    EXPECT(x.now == Timestamp(1s) && x.watermark_floor == Timestamp(2s));
  }
  for (const auto& x :
       {LockOptions{.ttl = 1s, .timeout = 2ns, .stop = source.get_token(), .clock = &clock},
        LockOptions{1s, 2ns, source.get_token(), &clock}}) {
    EXPECT(x.ttl == 1s && x.timeout == 2ns && x.stop == source.get_token() && x.clock == &clock);
  }
  for (const auto& x : {MachineIdOptions{.instance = "i",
                                         .stable = true,
                                         .machine_bits = 2,
                                         .safe_guard = 3ms,
                                         .reservation = 4ms,
                                         .clock = &clock},
                        MachineIdOptions{"i", true, 2, 3ms, 4ms, &clock}}) {
    EXPECT(x.instance == "i" && x.stable && x.machine_bits == 2 && x.safe_guard == 3ms &&
           x.reservation == 4ms && x.clock == &clock);
  }
  for (const auto& x : {InstanceId{.name = "i", .stable = true}, InstanceId{"i", true}}) {
    EXPECT(x.name == "i" && x.stable);
  }
  for (const auto& x : {MachineLease{.name_space = "n",
                                     .instance = InstanceId{"i"},
                                     .machine_id = 1,
                                     .watermark = Timestamp(2s),
                                     .renewed_at = Timestamp(3s),
                                     .reserved_until = Timestamp(4s),
                                     .released_at = Timestamp(5s),
                                     .version = 6},
                        MachineLease{"n", InstanceId{"i"}, 1, Timestamp(2s), Timestamp(3s),
                                     Timestamp(4s), Timestamp(5s), 6}}) {
    EXPECT(x.name_space == "n" && x.instance == InstanceId{"i"} && x.machine_id == 1 &&
           x.watermark == Timestamp(2s) && x.renewed_at == Timestamp(3s) &&
           x.reserved_until == Timestamp(4s) && x.released_at == Timestamp(5s) && x.version == 6);
  }
  for (const auto& x : {MachineClaim{.name_space = "n",
                                     .instance = InstanceId{"i"},
                                     .machine_bits = 1,
                                     .reserved_until = Timestamp(2s)},
                        MachineClaim{"n", InstanceId{"i"}, 1, Timestamp(2s)}}) {
    EXPECT(x.name_space == "n" && x.instance == InstanceId{"i"} && x.machine_bits == 1 &&
           x.reserved_until == Timestamp(2s));
  }
  for (const auto& x :
       {SnowflakeOptions{.machine = MachineIdOptions{}, .sequence_bits = 1, .epoch = Timestamp(2s)},
        SnowflakeOptions{MachineIdOptions{}, 1, Timestamp(2s)}}) {
    EXPECT(x.sequence_bits == 1 && x.epoch == Timestamp(2s));
  }
  for (const auto& x : {AdmissionController::Options{
                            .capacity = 2, .max_queued = 3, .ageing_step = 4ns, .clock = &clock},
                        AdmissionController::Options{2, 3, 4ns, &clock}}) {
    EXPECT(x.capacity == 2 && x.max_queued == 3 && x.ageing_step == 4ns && x.clock == &clock);
  }
  for (const auto& x :
       {AdmissionController::Stats{.capacity = 1,
                                   .max_queued = 2,
                                   .active = 3,
                                   .queued = 4,
                                   .closed = true,
                                   .admitted = 5u,
                                   .waited = 6u,
                                   .wait_time = 7ns,
                                   .rejected_overloaded = 8u,
                                   .rejected_timed_out = 9u,
                                   .rejected_cancelled = 10u,
                                   .rejected_closed = 11u},
        AdmissionController::Stats{1, 2, 3, 4, true, 5u, 6u, 7ns, 8u, 9u, 10u, 11u}}) {
    EXPECT(x.capacity == 1 && x.max_queued == 2 && x.active == 3 && x.queued == 4 && x.closed &&
           x.admitted == 5u && x.waited == 6u && x.wait_time == 7ns &&
           x.rejected_overloaded == 8u && x.rejected_timed_out == 9u &&
           x.rejected_cancelled == 10u && x.rejected_closed == 11u);
  }
  for (const auto& x : {Budget{.capacity = 2, .max_queued = 3}, Budget{2, 3}}) {
    EXPECT(x.capacity == 2 && x.max_queued == 3);
  }
  for (const auto& x : {AdmissionOptions{.reads = Budget{1},
                                         .scans = Budget{2},
                                         .writes = Budget{3},
                                         .liveness = Budget{4},
                                         .queue_timeout = 5ms,
                                         .memory_bytes = 6},
                        AdmissionOptions{Budget{1}, Budget{2}, Budget{3}, Budget{4}, 5ms, 6}}) {
    EXPECT(x.reads.capacity == 1 && x.scans.capacity == 2 && x.writes.capacity == 3 &&
           x.liveness.capacity == 4 && x.queue_timeout == 5ms && x.memory_bytes == 6);
  }
  for (const auto& x : {AuthOptions{.token = "t", .simple_token_ttl = 1s, .bcrypt_cost = 2},
                        AuthOptions{"t", 1s, 2}}) {
    EXPECT(x.token == "t" && x.simple_token_ttl == 1s && x.bcrypt_cost == 2);
  }
  for (const auto& x : {NodeOptions{.cache_bytes = 1,
                                    .keep_history_for = 2ms,
                                    .keep_revisions = 3,
                                    .quota_bytes = 4,
                                    .unsafe_no_sync = true,
                                    .max_request_bytes = 5,
                                    .max_txn_ops = 6,
                                    .min_lease_ttl = 7s,
                                    .watch_progress_interval = 8ms,
                                    .admission = AdmissionOptions{},
                                    .auth = AuthOptions{},
                                    .clock = &clock,
                                    .log = [](LogLevel, string_view) {}},
                        NodeOptions{1, 2ms, 3, 4, true, 5, 6, 7s, 8ms, AdmissionOptions{},
                                    AuthOptions{}, &clock, [](LogLevel, string_view) {}}}) {
    EXPECT(x.cache_bytes == 1 && x.keep_history_for == 2ms && x.keep_revisions == 3 &&
           x.quota_bytes == 4 && x.unsafe_no_sync && x.max_request_bytes == 5 &&
           x.max_txn_ops == 6 && x.min_lease_ttl == 7s && x.watch_progress_interval == 8ms &&
           x.clock == &clock);
  }
  for (const auto& x : {ClientOptions{.timeout = 1ms,
                                      .user = "u",
                                      .password = "p",
                                      .ca_file = "a",
                                      .cert_file = "c",
                                      .key_file = "k",
                                      .clock = &clock},
                        ClientOptions{1ms, "u", "p", "a", "c", "k", &clock}}) {
    EXPECT(x.timeout == 1ms && x.user == "u" && x.password == "p" && x.ca_file == "a" &&
           x.cert_file == "c" && x.key_file == "k" && x.clock == &clock);
  }
  for (const auto& x : {TlsOptions{.cert_file = "c",
                                   .key_file = "k",
                                   .trusted_ca_file = "a",
                                   .client_cert_auth = true,
                                   .crl_file = "r",
                                   .cipher_suites = Texts{"s"}},
                        TlsOptions{"c", "k", "a", true, "r", Texts{"s"}}}) {
    EXPECT(x.cert_file == "c" && x.key_file == "k" && x.trusted_ca_file == "a" &&
           x.client_cert_auth && x.crl_file == "r" && x.cipher_suites == Texts{"s"});
  }
  for (const auto& x :
       {ServerOptions{.name = "n",
                      .listen_urls = Texts{"l"},
                      .listen_http_urls = Texts{"h"},
                      .listen_metrics_urls = Texts{"m"},
                      .advertise_urls = Texts{"a"},
                      .peer_urls = Texts{"p"},
                      .cluster_token = "t",
                      .tls = TlsOptions{},
                      .gateway = false,
                      .cors_origins = Texts{"o"},
                      .allowed_hosts = Texts{"w"},
                      .keepalive_interval = 1ms,
                      .keepalive_timeout = 2ms,
                      .max_streams_per_connection = 3,
                      .latency_histograms = true,
                      .slow_request = 4ms},
        ServerOptions{"n", Texts{"l"}, Texts{"h"}, Texts{"m"}, Texts{"a"}, Texts{"p"}, "t",
                      TlsOptions{}, false, Texts{"o"}, Texts{"w"}, 1ms, 2ms, 3, true, 4ms}}) {
    EXPECT(x.name == "n" && x.listen_urls == Texts{"l"} && x.listen_http_urls == Texts{"h"} &&
           x.listen_metrics_urls == Texts{"m"} && x.advertise_urls == Texts{"a"} &&
           x.peer_urls == Texts{"p"} && x.cluster_token == "t" && !x.gateway &&
           x.cors_origins == Texts{"o"} && x.allowed_hosts == Texts{"w"} &&
           x.keepalive_interval == 1ms && x.keepalive_timeout == 2ms &&
           x.max_streams_per_connection == 3 && x.latency_histograms && x.slow_request == 4ms);
  }
  const TxnRequest txn{{Compare{}}, {Op(), Op()}, {}};
  EXPECT(txn.when.size() == 1 && txn.then.size() == 2 && txn.otherwise.empty());
  EXPECT(txn.then[0].index() == 0 && Op(RangeRequest{}).index() == 1 &&
         Op(TxnRequest{}).index() == 4);
}

void UseValues() {
  EXPECT(std::hash<LeaseId>()(LeaseId(7)) == 7);
  std::ostringstream text;
  text << Revision(12) << " " << LeaseId(255);
  EXPECT(text.str() == "12 00000000000000ff");
  EXPECT(KeyRange(string("a")) == KeyRange(string_view("a")) && KeyRange("a").is_single());
  EXPECT(KeyRange::Prefix("a") == KeyRange::Between("a", "b") &&
         KeyRange::Prefix("a").Contains("ab"));
  EXPECT(KeyRange::All().is_unbounded() && KeyRange::Between("b", "a").is_empty());
  EXPECT(KeyRange::From("a").key == "a" && KeyRange().end.empty());
  EXPECT(RangeResponse() == RangeResponse() && PutResponse() == PutResponse() &&
         Event() == Event());
  EXPECT(DeleteResponse() == DeleteResponse() && MachineLease() == MachineLease());

  const Status error = MakeError(Error::kCompacted, "detail");
  EXPECT(ErrorOf(error) == Error::kCompacted && absl::IsOutOfRange(error));
  EXPECT(IsError(MakeError(Error::kStopped), Error::kStopped) && !ErrorOf(Status()));
}

void UseLease() {
  OwnClock clock;
  const std::unique_ptr<Lease> lease = Lease::Create(LeaseId(1), 10s, clock).value();
  const Lease::Keys keys = lease->attached_keys();
  lease->AttachKey("a");
  lease->AttachKey(string("b"));
  lease->DetachKey("b");
  lease->DetachKey(nullptr);
  EXPECT(keys.contains("a") && keys.size() == 1 && !keys.empty() && keys.ToVector().at(0) == "a");
  clock.elapsed = 20s;
  EXPECT(lease->IsExpired() && lease->id() == LeaseId(1) && lease->ttl() == 10s);
  lease->Renew();
  EXPECT(lease->RemainingTtl() == 10s && lease->created_at() <= lease->last_renewed_at());
  EXPECT(!Lease::Create(LeaseId(), 1s).ok() && Clock::System().WallTime() > Timestamp());
}

void UseAdmission() {
  using Permit = AdmissionController::Permit;
  const auto admission = AdmissionController::Create({.capacity = 1, .max_queued = 1}).value();
  Permit permit;
  permit = admission->Acquire(0, 1s).value();
  EXPECT(!admission->TryAcquire() &&
         absl::IsResourceExhausted(admission->Acquire(1, 0s, {}).status()));
  Status outcome;
  AdmissionController::Callback done = [&](StatusOr<Permit> given) { outcome = given.status(); };
  const AdmissionController::Ticket ticket = admission->AcquireAsync(0, 1min, std::move(done));
  admission->ExpireWaiters();
  admission->Cancel(ticket);
  permit.Release();
  admission->Close();
  EXPECT(absl::IsCancelled(outcome) && admission->stats().closed && admission->stats().active == 0);
}

struct OwnText {
  operator string() const { return "a"; }
};

void UseKeys(Kv& kv) {
  EXPECT(kv.Delete(KeyRange::All()).ok());
  const Revision first = kv.Put("a", "1").value().revision;
  const string a = "a";
  EXPECT(kv.Get(a).value() && kv.Get("a").value() && kv.Get(OwnText()).value());
  EXPECT(kv.Get({"ab", 1}).value() && kv.Get({a.begin(), a.end()}).value() &&
         kv.Get({'a'}).value());
  EXPECT(kv.List({}).value().size() == 1 && kv.List(a).value().size() == 1 &&
         kv.List("b").value().empty());
  // The types of these two have changed, as CHANGELOG.md says, so they cannot be spelt out.
  const auto get = &Kv::Get;
  const auto list = &Kv::List;
  StatusOr<PutResponse> (Kv::* const put)(string, string, LeaseId) = &Kv::Put;
  EXPECT((kv.*get)("a").value() && (kv.*list)("a").value().size() == 1 &&
         !(kv.*put)("", "", {}).ok());

  const std::unique_ptr<Watcher> watcher = kv.Watch({.keys = "a", .prev_kv = true}).value();
  EXPECT(kv.Put({.key = "a", .value = "2", .prev_kv = true}).value().prev_kv->value == "1");
  const auto [type, now, before] = watcher->Next().value().events.at(0);
  EXPECT(type == Event::Type::kPut && now.value == "2" && before->value == "1");
  watcher->RequestProgress();
  EXPECT(watcher->Next(1min).value().events.empty());
  watcher->Cancel();
  EXPECT(absl::IsCancelled(watcher->Next().status()));

  const TxnResponse txn =
      kv.Txn({.when = {Compare::Version("a", Compare::kEqual, 2),
                       Compare::CreateRevision("a", Compare::kEqual, first),
                       Compare::ModRevision("a", Compare::kGreater, first),
                       Compare::Value("a", Compare::kNotEqual, "1"),
                       Compare::Lease("a", Compare::kLess, LeaseId(1)), Compare::Absent("b")},
              .then = {PutRequest{"b", "3"}, RangeRequest{"b"}, DeleteRequest{"c"}, TxnRequest{}},
              .otherwise = {DeleteRequest{"a"}}})
          .value();
  EXPECT(txn.succeeded && txn != TxnResponse() &&
         std::holds_alternative<PutResponse>(txn.responses[0]));
  EXPECT(std::get<RangeResponse>(txn.responses[1]).kvs.at(0).value == "3");
  EXPECT(std::get<2>(txn.responses[2]).deleted == 0 && std::get<3>(txn.responses[3]).succeeded);

  const RangeResponse last =
      kv.Range(
            {.keys = KeyRange::All(), .limit = 1, .sort_order = SortOrder::kDescend, .count = true})
          .value();
  EXPECT(last.kvs.at(0).key == "b" && last.more && last.count == 2);
  EXPECT(kv.Compact({first + 1, true}).value() == txn.revision);
  EXPECT(IsError(kv.Range({.keys = "a", .revision = first}).status(), Error::kCompacted));
  EXPECT(kv.DeleteRange({.keys = "b", .prev_kv = true}).value().prev_kvs.size() == 1);

  const LeaseId id = kv.Grant(60s).value().id;
  EXPECT(IsError(kv.Grant(60s, id).status(), Error::kLeaseExists) && kv.Put("c", "4", id).ok());
  EXPECT(kv.KeepAlive(id).value().ttl == 60s && kv.TimeToLive(id).value().granted == 60s);
  EXPECT(kv.TimeToLive(id, true).value().keys.at(0) == "c" && kv.Leases().value().at(0) == id);
  EXPECT(kv.Revoke(id).ok() && !kv.Get("c").value() && kv.Time().value().now > Timestamp());
}

void UseLocks(Kv& kv) {
  const std::unique_ptr<Session> session = Session::Start(kv, 60s, Clock::System()).value();
  EXPECT(session->id() && session->status().ok() && session->Close().ok());
  EXPECT(session->ended().stop_requested() && Session::Start(kv, 60s).ok());

  const std::unique_ptr<Lock> lock = Lock::Acquire(kv, "lock").value();
  EXPECT(absl::IsDeadlineExceeded(Lock::Acquire(kv, "lock", {.timeout = 0s}).status()));
  EXPECT(kv.Txn({{lock->IsHeld()}, {}, {}}).value().succeeded &&
         lock->fencing_token() > Revision());
  EXPECT(lock->status().ok() && lock->Release().ok() && lock->ended().stop_requested());

  const Election election(kv, "election");
  const std::unique_ptr<Leadership> leadership = election.Campaign("one").value();
  const std::optional<KeyValue> leader = election.Leader().value();
  EXPECT(leader->value == "one" && leadership->Proclaim("two").ok());
  EXPECT(election.WaitForChange(leader).value()->value == "two");
  EXPECT(!election.Campaign("three", {60s, 0s}).ok() && election.WaitForChange({}, {}).ok());
}

void UseMachineIds(Kv& kv) {
  OwnStore store(kv);
  MachineLeaseManager manager(store);
  MachineLease lease = manager.Acquire("own", {"a"}, 1, 1min).value();
  EXPECT(manager.Acquire("own", {"b", true}, 1, MachineLeaseManager::kForever, {})
             .value()
             .machine_id == 1);
  EXPECT(IsError(manager.Acquire("own", {"c"}, 1, 1h).status(), Error::kMachineIdOverflow));
  EXPECT(manager.Reclaim("own", "a").value() && !manager.Renew(lease).value());
  lease = manager.Reclaim("own", "a", {}).value().value();
  lease = manager.Renew(lease, {}).value().value();
  EXPECT(manager.Find("own", "a").value() == lease &&
         manager.Release(lease, lease.renewed_at).value());
  EXPECT(manager.Evict("own", "b").value() && manager.List("own").value().size() == 2);
  EXPECT(manager.store().NextNamespace("").value() == "own");

  const std::unique_ptr<MachineIdGuard> guard =
      MachineIdGuard::Acquire(kv, "guard", {.instance = "a"}).value();
  const MachineIdGuard::Window window = guard->window().value();
  EXPECT(guard->instance() == "a" &&
         MachineIdGuard::Acquire(kv, "guard").value()->machine_id() == 1);
  EXPECT(guard->Release(window.watermark).ok() && guard->ended().stop_requested());

  const std::unique_ptr<Snowflake> ids = Snowflake::Start(kv, "ids", {.sequence_bits = 10}).value();
  const int64_t id = ids->Next().value();
  const Snowflake::Parts parts = ids->Split(id);
  EXPECT(ids->Next(1min).value() > id && parts.machine_id == ids->machine_id());
}

}  // namespace

int main() {
  UseOwnClasses();
  UseInitialisers();
  UseValues();
  UseLease();
  UseAdmission();

  EXPECT(snippet1::Greet().ok() && snippet2::Open(true).value()->Get("greeting").value());
  const std::unique_ptr<Node> node = Node::Open("data", {.unsafe_no_sync = true}).value();
  const std::unique_ptr<Server> server =
      Server::Start(*node, {.listen_urls = {"http://127.0.0.1:0"}}).value();
  const std::unique_ptr<Client> client = Client::Connect(server->urls(), {.timeout = 1min}).value();
  OwnKv own(*node);
  for (Kv* kv : std::initializer_list<Kv*>{node.get(), client.get(), &own}) {
    UseKeys(*kv);
    UseLocks(*kv);
    UseMachineIds(*kv);
    EXPECT(snippet3::Increment(*kv, "count").ok() && kv->Get("count").value()->value == "1");
    EXPECT(snippet5::Publish(*kv, "report").ok() && snippet7::OneId(*kv).ok());
  }
  EXPECT(node->SaveSnapshot("snapshot.db").ok() && std::filesystem::exists("snapshot.db"));
  std::cout << "ok\n";
}
