// Skiff for C99, and for any language that can call C. Build with `pkg-config skiff`.
//
//   skiff_node* node;
//   if (skiff_open("data", NULL, &node) || skiff_put(node, "a", 1, "b", 1, 0, 0, NULL)) {
//     fprintf(stderr, "%s\n", skiff_error_message());
//   }
//   skiff_free(node);
//
// Errors. A function returns SKIFF_OK or an error number, unless it says otherwise.
//
// Ownership. Pass every handle, skiff_kv, skiff_result and skiff_events that a function gives you
// to skiff_free(), in any order. After a failure it is NULL. Arguments are copied.
//
// Bytes. Keys and values are any bytes, and their pointer may be NULL if their size is zero. Other
// strings end in a zero byte. No other pointer may be NULL unless it is called optional.
//
// Options are an optional array of "name=value" strings that ends in NULL. An unknown name is
// refused. A truth value is true or false, and a list has commas between its items.
//
// Threads. Calls block, and any thread may make them. A transaction, a cursor and
// skiff_watch_next() take one thread at a time. Do not free a handle while a call is using it.
// After fork(), the child must neither use nor free its parent's handles.
//
// Later releases may add functions, error numbers, flags and options, and fields at the end of the
// structs that Skiff allocates. Nothing that is here will change.
#ifndef SKIFF_C_H_
#define SKIFF_C_H_

#include <stddef.h>
#include <stdint.h>

#define SKIFF_VERSION_MAJOR 0
#define SKIFF_VERSION_MINOR 2
#define SKIFF_VERSION_PATCH 0
#define SKIFF_VERSION_NUMBER \
  (SKIFF_VERSION_MAJOR * 1000000 + SKIFF_VERSION_MINOR * 1000 + SKIFF_VERSION_PATCH)

#ifdef __GNUC__
#define SKIFF_C_API __attribute__((visibility("default")))
#else
#define SKIFF_C_API
#endif

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(modernize-use-using)

typedef struct skiff_node skiff_node;
typedef struct skiff_txn skiff_txn;
typedef struct skiff_cursor skiff_cursor;
typedef struct skiff_watch skiff_watch;
typedef struct skiff_session skiff_session;
typedef struct skiff_lock skiff_lock;
typedef struct skiff_machine skiff_machine;
typedef struct skiff_snowflake skiff_snowflake;
typedef struct skiff_server skiff_server;

// Returns the SKIFF_VERSION_NUMBER of the library that is loaded.
SKIFF_C_API int skiff_version(void);

// Frees anything that Skiff gave you, and ignores NULL. A handle keeps alive what it was made from,
// so a node closes when the last of its handles is freed.
SKIFF_C_API void skiff_free(void* object);

// Errors

// A write that returns SKIFF_OK is on disk. After an error marked (?), it may or may not have
// happened. After any other, it has not. After SKIFF_NO_MEMORY or SKIFF_INTERNAL, a cursor or a
// watch may have lost its place, so start another.
enum {
  SKIFF_OK = 0,

  // Kinds of failure, numbered as in gRPC.
  SKIFF_CANCELLED = 1,  // (?)
  SKIFF_UNKNOWN = 2,    // (?)
  SKIFF_INVALID_ARGUMENT = 3,
  SKIFF_DEADLINE_EXCEEDED = 4,  // (?)
  SKIFF_NOT_FOUND = 5,
  SKIFF_ALREADY_EXISTS = 6,
  SKIFF_PERMISSION_DENIED = 7,
  SKIFF_RESOURCE_EXHAUSTED = 8,
  SKIFF_FAILED_PRECONDITION = 9,
  SKIFF_ABORTED = 10,
  SKIFF_OUT_OF_RANGE = 11,
  SKIFF_UNIMPLEMENTED = 12,
  SKIFF_INTERNAL = 13,     // (?)
  SKIFF_UNAVAILABLE = 14,  // (?)
  SKIFF_DATA_LOSS = 15,
  SKIFF_UNAUTHENTICATED = 16,

  // Particular failures, which are returned in place of their kind.
  SKIFF_NO_MEMORY = 100,  // (?)
  SKIFF_EMPTY_KEY = 101,
  SKIFF_KEY_NOT_FOUND = 102,   // SKIFF_IGNORE_VALUE and SKIFF_IGNORE_LEASE need the key to exist.
  SKIFF_VALUE_PROVIDED = 103,  // There is a value together with SKIFF_IGNORE_VALUE.
  SKIFF_LEASE_PROVIDED = 104,  // There is a lease together with SKIFF_IGNORE_LEASE.
  SKIFF_TOO_MANY_OPS = 105,
  SKIFF_DUPLICATE_KEY = 106,  // A branch of a transaction writes one key twice.
  SKIFF_REQUEST_TOO_LARGE = 107,
  SKIFF_COMPACTED = 108,
  SKIFF_FUTURE_REVISION = 109,
  SKIFF_EMPTY_WATCH_RANGE = 110,
  SKIFF_LEASE_NOT_FOUND = 111,
  SKIFF_LEASE_EXISTS = 112,
  SKIFF_LEASE_TTL_TOO_LARGE = 113,
  SKIFF_TOO_MANY_REQUESTS = 114,    // The node is overloaded. Back off, and try again.
  SKIFF_MACHINE_ID_OVERFLOW = 115,  // No machine id is free.
  SKIFF_MACHINE_ID_LOST = 116,
  SKIFF_NO_SPACE = 117,  // Puts and grants are refused. Reads, deletes and compaction go on.
  SKIFF_CORRUPT = 118    // An operator has raised the corruption alarm, which stops writes.
};

// Returns the message for this thread's last failure, or "" if there was none. It is valid until
// the thread's next failure.
SKIFF_C_API const char* skiff_error_message(void);

// Nodes

// Opens the store in `directory`, creating both if need be. Fails with SKIFF_FAILED_PRECONDITION if
// the directory is in use. The options are cache_bytes, keep_history_ms, keep_revisions,
// quota_bytes, unsafe_no_sync, max_request_bytes, max_txn_ops, min_lease_ttl_seconds,
// watch_progress_interval_ms, backup_directory, backup_interval_ms, backup_retention_ms and
// backup_restore_if_empty.
SKIFF_C_API int skiff_open(const char* directory, const char* const* options, skiff_node** node);
// Opens an empty store that has no files, and is gone once it closes.
SKIFF_C_API int skiff_open_in_memory(const char* const* options, skiff_node** node);

enum { SKIFF_LOG_DEBUG = 0, SKIFF_LOG_INFO = 1, SKIFF_LOG_WARNING = 2, SKIFF_LOG_ERROR = 3 };
typedef void (*skiff_log_function)(void* context, int level, const char* message);

// Sends the node's messages to `log`, starting with the first 64 that found no function. It gets
// one at a time, on any thread, and must not call Skiff. It is not called after it has been
// replaced, or after `node` has been freed. `log` and `context` are optional.
SKIFF_C_API int skiff_set_log(skiff_node* node, skiff_log_function log, void* context);

// Writes the store to a file in etcd's snapshot format, while other calls go on.
SKIFF_C_API int skiff_save_snapshot(skiff_node* node, const char* file);

// Keys

enum {
  SKIFF_KEY = 0,     // Only `key`.
  SKIFF_PREFIX = 1,  // The keys that start with `key`, which may be empty.
  SKIFF_FROM = 2,    // `key` and every key after it.
  SKIFF_BETWEEN = 3  // From `key` up to, but not including, `end`.
};

// The keys that a call applies to. You allocate this struct, so it will never grow.
typedef struct skiff_keys {
  int kind;
  const char* key;
  size_t key_size;
  const char* end;  // Empty for any kind but SKIFF_BETWEEN.
  size_t end_size;
} skiff_keys;

// A zero byte, which the size does not count, follows the key and the value.
typedef struct skiff_kv {
  const char* key;
  size_t key_size;
  const char* value;
  size_t value_size;
  int64_t create_revision;
  int64_t mod_revision;
  int64_t version;  // 1 at creation, and one more for each put.
  int64_t lease;    // Zero for none.
} skiff_kv;

// The reply to a read, a write or a transaction. It owns all that it points to.
typedef struct skiff_result {
  int64_t revision;  // The store's newest, even if an older one was read.
  int64_t count;     // The keys that were deleted, or that a read was asked to count.
  int more;          // A read's limit cut something off.
  int succeeded;     // Every comparison of a transaction held.
  // The keys that were read, or with SKIFF_PREV_KV, those that were replaced or deleted.
  const skiff_kv* const* kvs;
  size_t kv_count;
  // For a transaction, one for each operation of the branch that ran.
  const struct skiff_result* const* results;
  size_t result_count;
} skiff_result;

// Flags. A function lists those that it takes, and refuses the others.
enum {
  SKIFF_PREV_KV = 1 << 0,       // Also give the keys as they were before.
  SKIFF_IGNORE_VALUE = 1 << 1,  // Keep the key's value.
  SKIFF_IGNORE_LEASE = 1 << 2,  // Keep the key's lease.
  SKIFF_KEYS_ONLY = 1 << 3,     // Leave out values and leases.
  SKIFF_COUNT = 1 << 4,         // Also count the whole range, whatever the limit.
  SKIFF_COUNT_ONLY = 1 << 5,
  SKIFF_REVERSE = 1 << 6,  // Start from the last key.
  SKIFF_NO_PUT = 1 << 7,
  SKIFF_NO_DELETE = 1 << 8,
  SKIFF_PROGRESS = 1 << 9,  // Report progress now and then while there are no events.
  SKIFF_PHYSICAL = 1 << 10  // Return only when the history has been removed.
};

// Gives the key, or NULL if it does not exist.
SKIFF_C_API int skiff_get(skiff_node* node, const char* key, size_t key_size, skiff_kv** kv);

// Reads up to `limit` keys as they were at `revision`. Zero means the newest, and no limit.
// Flags: SKIFF_KEYS_ONLY, SKIFF_COUNT, SKIFF_COUNT_ONLY, SKIFF_REVERSE.
SKIFF_C_API int skiff_range(skiff_node* node, const skiff_keys* keys, int64_t revision,
                            int64_t limit, uint32_t flags, skiff_result** result);

// Creates or replaces a key, which is deleted when `lease` ends unless that is zero. `result` is
// optional. Flags: SKIFF_PREV_KV, SKIFF_IGNORE_VALUE, SKIFF_IGNORE_LEASE.
SKIFF_C_API int skiff_put(skiff_node* node, const char* key, size_t key_size, const char* value,
                          size_t value_size, int64_t lease, uint32_t flags, skiff_result** result);

// Deletes the keys in one revision. `result` is optional. Flags: SKIFF_PREV_KV.
SKIFF_C_API int skiff_delete(skiff_node* node, const skiff_keys* keys, uint32_t flags,
                             skiff_result** result);

// Discards the history before `revision`. Flags: SKIFF_PHYSICAL.
SKIFF_C_API int skiff_compact(skiff_node* node, int64_t revision, uint32_t flags);

// Transactions

// These three sets share no number, so that arguments in the wrong order are refused.
enum { SKIFF_KEY_VERSION = 1, SKIFF_CREATE_REVISION = 2, SKIFF_MOD_REVISION = 3, SKIFF_LEASE = 4 };
enum { SKIFF_EQUAL = 11, SKIFF_NOT_EQUAL = 12, SKIFF_LESS = 13, SKIFF_GREATER = 14 };
enum { SKIFF_THEN = 21, SKIFF_OTHERWISE = 22 };

// Makes an empty transaction. If a step of building it fails, the later steps and the commit fail
// in the same way, so it is enough to check the commit.
SKIFF_C_API int skiff_txn_new(skiff_txn** txn);

// Each adds a comparison, which holds if `stored <relation> given` is true of all the keys. If
// there is no key, its numbers count as zero, and no comparison of its value holds.
SKIFF_C_API int skiff_txn_compare(skiff_txn* txn, const skiff_keys* keys, int field, int relation,
                                  int64_t number);
SKIFF_C_API int skiff_txn_compare_value(skiff_txn* txn, const skiff_keys* keys, int relation,
                                        const char* value, size_t value_size);
// Adds a comparison that holds only while the lock is held.
SKIFF_C_API int skiff_txn_compare_lock(skiff_txn* txn, const skiff_lock* lock);

// Each adds an operation to a branch. They are like skiff_range(), skiff_put() and skiff_delete().
SKIFF_C_API int skiff_txn_range(skiff_txn* txn, int branch, const skiff_keys* keys,
                                int64_t revision, int64_t limit, uint32_t flags);
SKIFF_C_API int skiff_txn_put(skiff_txn* txn, int branch, const char* key, size_t key_size,
                              const char* value, size_t value_size, int64_t lease, uint32_t flags);
SKIFF_C_API int skiff_txn_delete(skiff_txn* txn, int branch, const skiff_keys* keys,
                                 uint32_t flags);

// Atomically runs SKIFF_THEN if every comparison holds, and else SKIFF_OTHERWISE, which is no
// error. The transaction may be committed again. `result` is optional.
SKIFF_C_API int skiff_commit(skiff_node* node, const skiff_txn* txn, skiff_result** result);

// Cursors

// Reads any number of keys in order, at one revision, in bounded memory. A `revision` of zero means
// the newest at the first read. From then on the cursor outlives compactions, unless it is idle for
// five minutes or the disk fills. Flags: SKIFF_KEYS_ONLY, SKIFF_REVERSE.
SKIFF_C_API int skiff_cursor_open(skiff_node* node, const skiff_keys* keys, int64_t revision,
                                  uint32_t flags, skiff_cursor** cursor);
// Gives the next key, or NULL at the end.
SKIFF_C_API int skiff_cursor_next(skiff_cursor* cursor, skiff_kv** kv);
// Gives the revision that it reads. Unless one was named, that is zero before the first read.
SKIFF_C_API int skiff_cursor_revision(const skiff_cursor* cursor, int64_t* revision);

// Watches

enum { SKIFF_EVENT_PUT = 0, SKIFF_EVENT_DELETE = 1 };

typedef struct skiff_event {
  int type;
  const skiff_kv* kv;       // For a deletion, only the key and mod_revision.
  const skiff_kv* prev_kv;  // NULL unless it was asked for, existed, and has not been compacted.
} skiff_event;

// The events of one or more whole revisions or, with no events, a report of progress. It owns all
// that it points to.
typedef struct skiff_events {
  int64_t revision;  // Every event up to here has been delivered.
  const skiff_event* const* events;
  size_t event_count;
} skiff_events;

// As a timeout, waits without limit. Other negative timeouts are refused.
enum { SKIFF_FOREVER = -1 };

// Follows changes in order, without gaps or repeats, from `start_revision`, or from now if that is
// zero. Flags: SKIFF_PREV_KV, SKIFF_NO_PUT, SKIFF_NO_DELETE, SKIFF_PROGRESS.
SKIFF_C_API int skiff_watch_start(skiff_node* node, const skiff_keys* keys, int64_t start_revision,
                                  uint32_t flags, skiff_watch** watch);
// Waits for events. After SKIFF_DEADLINE_EXCEEDED the watch goes on. It ends with SKIFF_COMPACTED
// if events that it needs are gone, and with SKIFF_CANCELLED after skiff_watch_cancel().
SKIFF_C_API int skiff_watch_next(skiff_watch* watch, int64_t timeout_ms, skiff_events** events);
// Asks for a report of progress. None comes while the watch is catching up.
SKIFF_C_API int skiff_watch_request_progress(skiff_watch* watch);
// Ends the watch, and wakes a thread that waits for it.
SKIFF_C_API int skiff_watch_cancel(skiff_watch* watch);
// Gives the oldest revision that could still be watched after SKIFF_COMPACTED, and else zero.
SKIFF_C_API int skiff_watch_compact_revision(const skiff_watch* watch, int64_t* revision);

// Leases

// Starts a lease under `wanted_id`, or a fresh id if that is zero. A TTL below the node's minimum
// is raised to it.
SKIFF_C_API int skiff_lease_grant(skiff_node* node, int64_t ttl_seconds, int64_t wanted_id,
                                  int64_t* lease);
// Restarts the lease's countdown from its full TTL.
SKIFF_C_API int skiff_lease_keep_alive(skiff_node* node, int64_t lease);
// Ends the lease, and deletes its keys in one revision.
SKIFF_C_API int skiff_lease_revoke(skiff_node* node, int64_t lease);
// The time that remains is rounded down. Both outputs are optional.
SKIFF_C_API int skiff_lease_time_to_live(skiff_node* node, int64_t lease,
                                         int64_t* remaining_seconds, int64_t* granted_seconds);

// Sessions and locks

// Starts a lease that renews itself. It is revoked once the session and its locks have been freed.
SKIFF_C_API int skiff_session_start(skiff_node* node, int64_t ttl_seconds, skiff_session** session);
SKIFF_C_API int skiff_session_lease(const skiff_session* session, int64_t* lease);
// Returns SKIFF_OK while the lease lives. After that: SKIFF_LEASE_NOT_FOUND if it was revoked,
// SKIFF_DEADLINE_EXCEEDED if it was not renewed in time, and SKIFF_CANCELLED if it was closed.
SKIFF_C_API int skiff_session_check(const skiff_session* session);
// Revokes the lease now. That releases its locks, and ends its waits with SKIFF_ABORTED.
SKIFF_C_API int skiff_session_close(skiff_session* session);

// Waits its turn for a lock, or fails with SKIFF_DEADLINE_EXCEEDED. A timeout of zero only tries.
// Holders exclude each other even on one session, and contend with etcd's clients. No lock's name
// may start with another's name and a slash. Freeing the lock releases it.
SKIFF_C_API int skiff_lock_acquire(skiff_session* session, const char* name, int64_t timeout_ms,
                                   skiff_lock** lock);
// Like skiff_session_check(), and SKIFF_CANCELLED after a release. A holder may lose the lock just
// after any check, so guard writes with skiff_txn_compare_lock() or the fencing token.
SKIFF_C_API int skiff_lock_check(const skiff_lock* lock);
// Gives a number that is greater than the token of every earlier holder.
SKIFF_C_API int skiff_lock_fencing_token(const skiff_lock* lock, int64_t* token);
SKIFF_C_API int skiff_lock_release(skiff_lock* lock);

// Machine ids and snowflake ids. Times are in milliseconds since 1970.

// Holds a small number that no other holder in the namespace has, and renews it until it is freed.
// The options are instance, stable, machine_bits, safe_guard_ms and reservation_ms.
SKIFF_C_API int skiff_machine_acquire(skiff_node* node, const char* name_space,
                                      const char* const* options, skiff_machine** machine);
SKIFF_C_API int skiff_machine_id(const skiff_machine* machine, int32_t* id);
// Gives the times that no other holder of the id may use: after the watermark, up to and including
// the reservation. Both outputs are optional. Fails with SKIFF_MACHINE_ID_LOST once another has
// taken the id, and with SKIFF_CANCELLED after a release.
SKIFF_C_API int skiff_machine_window(const skiff_machine* machine, int64_t* watermark_ms,
                                     int64_t* reserved_until_ms);
// Gives the id back, so that its next holder need wait only until after `last_used_ms`, and not for
// the whole window.
SKIFF_C_API int skiff_machine_release(skiff_machine* machine, int64_t last_used_ms);

// Starts a generator of rising ids that are unique in the namespace. It holds a machine id, and
// takes the options for one, and also sequence_bits and epoch_ms.
SKIFF_C_API int skiff_snowflake_start(skiff_node* node, const char* name_space,
                                      const char* const* options, skiff_snowflake** snowflake);
// Waits while the clock is outside the machine id's window. After SKIFF_DEADLINE_EXCEEDED the
// generator goes on. After SKIFF_MACHINE_ID_LOST, start another.
SKIFF_C_API int skiff_snowflake_next(skiff_snowflake* snowflake, int64_t timeout_ms, int64_t* id);
// Gives the parts of an id. Each output is optional.
SKIFF_C_API int skiff_snowflake_split(const skiff_snowflake* snowflake, int64_t id,
                                      int64_t* time_ms, int32_t* machine_id, int32_t* sequence);

// Serving

// Serves the node to etcd's clients until the server is freed. The URL is http or
// https://HOST:PORT, where port 0 picks a free one, or unix or unixs://PATH. The options are name,
// advertise_urls, gateway, cors_origins, allowed_hosts, cert_file, key_file, trusted_ca_file,
// client_cert_auth and crl_file.
SKIFF_C_API int skiff_server_start(skiff_node* node, const char* url, const char* const* options,
                                   skiff_server** server);
// Gives the URL, with the port that was picked. The server owns it.
SKIFF_C_API int skiff_server_url(const skiff_server* server, const char** url);

// NOLINTEND(modernize-use-using)
#ifdef __cplusplus
}
#endif

#endif  // SKIFF_C_H_
