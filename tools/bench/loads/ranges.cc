// Each read is by one client, of a tenth of the store. It starts at a random key, so that no answer
// can be remembered from an earlier one.

#include "loads/ranges.h"

#include "loads/drive.h"
#include "loads/loads.h"

namespace skiff::bench {
namespace {

int64_t RangeSize(const Served& server) { return server.keys() / 10; }
int64_t RandomStart(const Served& server) { return Random(server.keys() - RangeSize(server)); }

// The figure is the server's CPU for each call of `read`.
Round ByCpu(Served& server, void (*read)(H2Client& client, int64_t first, int64_t count)) {
  return [&server, client = server.Connect(1), read](Time::duration length) -> Figures {
    Stopwatch watch(server.pid());
    int64_t reads = 0;
    do {
      const Time::time_point start = Time::now();
      read(*client, RandomStart(server), RangeSize(server));
      watch.Note(start);
      ++reads;
    } while (watch.elapsed() < length);
    Figure figure = watch.Rate(reads);
    figure.value = 1e6 * figure.cpu_seconds / reads;
    figure.unit = Unit::kCpuMicroseconds;
    return {figure};
  };
}

}  // namespace

Pager::Pager(int64_t first, int64_t count) : next_(first), end_(first + count), from_(Key(first)) {}

std::string Pager::Request() const {
  return Message({{1, from_}, {2, Key(end_)}, {3, kPageKeys}, {4, revision_}});
}

void Pager::Accept(std::string_view page) {
  const int64_t left = end_ - next_;
  std::string_view last;
  const int64_t keys = CountFields(page, 2, last);
  next_ += keys;
  from_ = Key(next_ - 1);
  Require(keys == std::min(left, kPageKeys) && FieldOf(last, 1).bytes == from_ &&
              FieldOf(last, 5).bytes.size() >= kValueBytes && FieldOf(page, 4).value == left,
          "a page is whole, and counts the rest");
  from_ += '\0';
  if (revision_ == 0) revision_ = RevisionOf(page);
}

// The rate is of keys. A round reads whole ranges, since early pages have more to count than late.
Round Page(Served& server) {
  return [&server, client = server.Connect(1)](Time::duration length) -> Figures {
    Stopwatch watch(server.pid());
    int64_t keys = 0;
    do {
      for (Pager pager(RandomStart(server), RangeSize(server)); !pager.is_done();) {
        const Time::time_point start = Time::now();
        pager.Accept(client->Ask(kRange, pager.Request()));
        watch.Note(start);
      }
      keys += RangeSize(server);
    } while (watch.elapsed() < length);
    return {watch.Rate(keys)};
  };
}

Round Count(Served& server) {
  return ByCpu(server, [](H2Client& client, int64_t first, int64_t count) {
    const std::string count_only = Message({{1, Key(first)}, {2, Key(first + count)}, {9, 1}});
    Require(FieldOf(client.Ask(kRange, count_only), 4).value == count, "a count is right");
  });
}

Round FirstPage(Served& server) {
  return ByCpu(server, [](H2Client& client, int64_t first, int64_t count) {
    Pager pager(first, count);
    pager.Accept(client.Ask(kRange, pager.Request()));
  });
}

}  // namespace skiff::bench
