#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>

#include <memory>
#include <thread>
#include <vector>

#include "api/listener.h"
#include "api/socket.h"

namespace skiff {

// A thread that accepts connections. Destroying it closes the listeners.
class Acceptor {
 public:
  using Receiver = absl::AnyInvocable<void(const Listener&, Socket connection)>;

  static absl::StatusOr<std::unique_ptr<Acceptor>> Start(std::vector<Listener> listeners,
                                                         Receiver receiver);
  ~Acceptor();

 private:
  Acceptor(std::vector<Listener> listeners, Receiver receiver, Socket stop);

  void Run();
  // False if the process is short of descriptors or memory.
  bool AcceptOne(const Listener& listener);

  const std::vector<Listener> listeners_;
  Receiver receiver_;
  const Socket stop_;  // An eventfd.
  std::thread thread_;
};

}  // namespace skiff
