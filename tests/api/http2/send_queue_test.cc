#include "api/http2/send_queue.h"

#include <gtest/gtest.h>

namespace skiff {
namespace {

std::string Pop(SendQueue& queue, size_t size) {
  std::string room(size, '\0');
  room.resize(queue.Pop(room));
  return room;
}

TEST(SendQueueTest, GivesTheSameBytesToRoomsOfAnySize) {
  MemoryBudget memory(100);
  for (size_t room = 1; room < 20; ++room) {
    const auto owner = std::make_shared<std::string>("LOAN");
    OutgoingMessage message("own");
    message.AppendShared(*owner, owner);
    message.AppendShared(*owner, owner);
    SendQueue queue;
    queue.Push("<", std::move(message), memory);
    queue.Push("", {}, memory);
    queue.Push(">", std::string("end"), memory);
    EXPECT_EQ(queue.size_bytes(), 16);

    std::string all;
    while (!queue.empty()) all += Pop(queue, room);
    EXPECT_EQ(all, "<ownLOANLOAN>end");
    EXPECT_EQ(owner.use_count(), 1);
  }
}

TEST(SendQueueTest, AMessageIsChargedUntilItsLastByteIsTaken) {
  MemoryBudget memory(100);
  SendQueue queue;
  queue.Push("", std::string(10, 'a'), memory);
  queue.Push("", std::string(20, 'b'), memory);
  Pop(queue, 9);
  EXPECT_EQ(memory.used_bytes(), 30);
  Pop(queue, 1);
  EXPECT_EQ(memory.used_bytes(), 20);
  queue = {};
  EXPECT_EQ(memory.used_bytes(), 0);
}

}  // namespace
}  // namespace skiff
