// Usage: id_maker ENDPOINT FILE SEED [INSTANCE]
// Competes for one of four machine ids, and appends the ids that it makes to FILE until it is
// killed. Its wall clock steps either way at random.

#include <skiff/client.h>
#include <skiff/snowflake.h>

#include <atomic>
#include <fstream>
#include <random>
#include <thread>

namespace {

using namespace std::chrono_literals;

class SteppingClock final : public skiff::Clock {
 public:
  Instant Now() const override { return System().Now(); }
  skiff::Timestamp WallTime() const override { return System().WallTime() + error_.load(); }
  void Step(std::mt19937& random) {
    error_ = std::chrono::milliseconds(std::uniform_int_distribution(-400, 400)(random));
  }

 private:
  std::atomic<std::chrono::milliseconds> error_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  std::ofstream file(argv[2], std::ios::app | std::ios::binary);
  std::mt19937 random(std::stoul(argv[3]));
  SteppingClock clock;
  const auto kv = skiff::Client::Connect({argv[1]}, {.timeout = 1s, .clock = &clock}).value();
  // With few sequence numbers, every millisecond uses them all, so any overlap is a duplicate.
  const skiff::SnowflakeOptions options{.machine = {.instance = argc > 4 ? argv[4] : "",
                                                    .machine_bits = 2,
                                                    .safe_guard = 150ms,
                                                    .reservation = 300ms,
                                                    .clock = &clock},
                                        .sequence_bits = 8};
  for (;; std::this_thread::sleep_for(50ms)) {
    clock.Step(random);
    const auto ids = skiff::Snowflake::Start(*kv, "chaos", options);
    for (bool holds = ids.ok(); holds;) {
      const absl::StatusOr<int64_t> id = (*ids)->Next(100ms);
      if (id.ok()) file.write(reinterpret_cast<const char*>(&*id), sizeof *id);
      if (random() % 200'000 == 0) clock.Step(random);
      holds = (id.ok() || absl::IsDeadlineExceeded(id.status())) && random() % 500'000 != 0;
    }
    file.flush();
  }
}
