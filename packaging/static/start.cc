// Linked into the static programs, to keep them from loading the machine's shared libraries. Those
// were built for another C library than the one in the program, and would crash it.

#include <nss.h>
#include <openssl/crypto.h>

#include <initializer_list>

namespace {

[[gnu::constructor]] void UseNoPlugIns() {
  // glibc has these two sources built in. nsswitch.conf may name others, such as mdns and systemd.
  __nss_configure_lookup("hosts", "files dns");
  for (const char* database : {"group", "passwd", "protocols", "services"}) {
    __nss_configure_lookup(database, "files");
  }
  // openssl.cnf may name providers and engines.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}

}  // namespace
