#include "store/tables/indexed_batch.h"

#include <map>
#include <random>
#include <string>

#include "fixture.h"
#include "store/tables/overlay.h"

namespace skiff {
namespace {

using Entries = std::map<std::string, std::string>;

Entries Scan(const Tables& tables, const std::string& from, const std::string& to, size_t most,
             bool backwards = false) {
  Entries found;
  EXPECT_OK(tables.Scan(Table::kKeys, from, to,
                        [&](std::string_view key, std::string_view value) {
                          EXPECT_TRUE(found.empty() || (backwards ? key < found.begin()->first
                                                                  : found.rbegin()->first < key));
                          found.emplace(key, value);
                          return found.size() < most ? ScanControl::kContinue : ScanControl::kStop;
                        },
                        {.backwards = backwards}));
  return found;
}

using IndexedBatchTest = StoreFixture;

TEST_F(IndexedBatchTest, ReadsAsAMapDoesThroughRollbacksAndCommits) {
  std::mt19937 random(1);
  const auto any_key = [&] { return std::string(1, static_cast<char>('a' + random() % 12)); };
  Database& database = *store_->database();
  Entries model;
  for (int batch = 0; batch < 50; ++batch) {
    const auto writes = std::make_shared<IndexedBatch>();
    IndexedBatch& buffer = *writes;
    const Overlay overlay(writes, database.Snapshot());
    const Tables& tables = overlay;
    Entries marked = model;
    for (int step = 0; step < 30; ++step) {
      const std::string key = any_key();
      if (const unsigned kind = random() % 8; kind < 3) {
        buffer.Put(Table::kKeys, key, model[key] = std::string(random() % 3, 'v'));
      } else if (kind < 6) {
        buffer.Delete(Table::kKeys, key);
        model.erase(key);
      } else if (kind < 7) {
        buffer.Mark();
        marked = model;
      } else {
        buffer.Rollback();
        model = marked;
      }

      const std::string from = any_key();
      std::string value = "stale";
      ASSERT_EQ(Must(tables.Get(Table::kKeys, from, value)), model.contains(from));
      ASSERT_TRUE(!model.contains(from) || model[from] == value);

      const std::string to = step % 3 == 0 ? "" : std::max(from, any_key());
      const size_t most = 1 + random() % 6;
      Entries expected(model.lower_bound(from), to.empty() ? model.end() : model.lower_bound(to));
      while (expected.size() > most) expected.erase(std::prev(expected.end()));
      ASSERT_EQ(Scan(tables, from, to, most), expected);

      Entries last(model.lower_bound(from), to.empty() ? model.end() : model.lower_bound(to));
      while (last.size() > most) last.erase(last.begin());
      ASSERT_EQ(Scan(tables, from, to, most, /*backwards=*/true), last);
    }
    ASSERT_OK(database.Write(buffer));
    ASSERT_EQ(Scan(*database.Snapshot(), "", "", 100), model);
  }
}

}  // namespace
}  // namespace skiff
