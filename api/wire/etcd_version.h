#pragma once

namespace skiff {

// The release of etcd whose protocol we speak. Clients parse these, and turn features on by them.
inline constexpr char kEtcdVersion[] = "3.7.4";
inline constexpr char kEtcdClusterVersion[] = "3.7.0";

}  // namespace skiff
