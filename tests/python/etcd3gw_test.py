"""OpenStack's etcd3gw, which speaks only JSON, against the server at $ETCD_URL.

tests/go/e2e starts the server and runs this.
"""

import os
import queue
import unittest
from urllib.parse import urlsplit

from etcd3gw.client import Etcd3Client
from etcd3gw.exceptions import Etcd3Exception
from etcd3gw.watch import Watcher

PATIENCE_SECONDS = 60


class ClientTest(unittest.TestCase):
    def setUp(self):
        url = urlsplit(os.environ["ETCD_URL"])
        self.client = Etcd3Client(url.hostname, url.port, api_path="/v3/")
        self.client.session.trust_env = False
        self.addCleanup(self.client.session.close)
        self.client.delete_prefix("/")

    def watch(self, key, **options):
        """Returns a function that waits for the next event."""
        events = queue.Queue()
        self.addCleanup(Watcher(self.client, key, events.put, **options).stop)
        return lambda: events.get(timeout=PATIENCE_SECONDS)


class Keys(ClientTest):
    def test_put_get_and_delete(self):
        self.assertEqual(self.client.get("/a"), [])
        self.client.put("/a", bytes(range(256)))
        self.assertEqual(self.client.get("/a"), [bytes(range(256))])
        self.assertTrue(self.client.delete("/a"))
        self.assertFalse(self.client.delete("/a"))

    def test_create_and_replace_are_conditional(self):
        self.assertTrue(self.client.create("/a", "1"))
        self.assertFalse(self.client.create("/a", "2"))
        self.assertFalse(self.client.replace("/a", "2", "3"))
        self.assertTrue(self.client.replace("/a", "1", "4"))
        [(value, metadata)] = self.client.get("/a", metadata=True)
        self.assertEqual((value, metadata["version"]), (b"4", "2"))

    def test_prefix_is_listed_in_the_order_asked_for(self):
        for key, value in [("/p/a", "2"), ("/p/b", "3"), ("/p/c", "1"), ("/q", "4")]:
            self.client.put(key, value)
        listed = self.client.get_prefix("/p/", sort_order="descend", sort_target="value")
        self.assertEqual([metadata["key"] for _, metadata in listed], [b"/p/b", b"/p/a", b"/p/c"])

    def test_the_only_member_leads(self):
        [member] = self.client.members()
        self.assertEqual(self.client.status()["leader"], member["ID"])


class Leases(ClientTest):
    def test_lease_holds_its_keys_until_revoked(self):
        lease = self.client.lease(ttl=600)
        self.client.put("/a", "1", lease)
        self.assertEqual(lease.keys(), [b"/a"])
        self.assertIn(lease.ttl(), range(500, 601))
        self.assertEqual(lease.refresh(), 600)
        lease.revoke()
        self.assertEqual(self.client.get("/a"), [])
        self.assertEqual(lease.refresh(), -1)
        with self.assertRaises(Etcd3Exception) as refusal:
            lease.revoke()
        self.assertIn("requested lease not found", refusal.exception.detail_text)

    def test_expiry_deletes_the_key(self):
        next_event = self.watch("/a")
        self.client.put("/a", "1", self.client.lease(ttl=3))
        self.assertEqual([next_event().get("type") for _ in range(2)], [None, "DELETE"])


class Locks(ClientTest):
    def test_lock_has_one_holder(self):
        first, second = (self.client.lock("job", ttl=600) for _ in range(2))
        self.assertTrue(first.acquire())
        self.assertFalse(second.acquire())
        self.assertFalse(second.release())
        self.assertTrue(first.is_acquired())
        self.assertEqual(first.refresh(), 600)
        self.assertTrue(first.release())
        self.assertTrue(second.acquire())

    def test_lock_ends_with_its_lease(self):
        with self.client.lock("job", ttl=600) as lock:
            lock.lease.revoke()
            self.assertFalse(lock.is_acquired())


class Watches(ClientTest):
    def test_burst_of_large_and_small_events_arrives_in_order(self):
        next_event = self.watch("/p/", range_end="/p0")
        values = [b"x" * size for size in [100_000, 1, 2, 700_000, *range(3, 50)]]
        for value in values:
            self.client.put("/p/a", value)
        self.assertEqual([len(next_event()["kv"]["value"]) for _ in values], list(map(len, values)))

    def test_history_is_replayed_through_a_filter(self):
        self.client.put("/a", "1")
        [(_, metadata)] = self.client.get("/a", metadata=True)
        self.client.delete("/a")
        self.client.put("/a", "2")
        next_event = self.watch("/a", start_revision=metadata["mod_revision"], filters=["NODELETE"])
        self.assertEqual([next_event()["kv"]["value"] for _ in range(2)], [b"1", b"2"])


if __name__ == "__main__":
    unittest.main()
