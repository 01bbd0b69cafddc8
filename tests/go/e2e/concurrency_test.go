package e2e

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"go.etcd.io/etcd/client/v3/concurrency"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
)

func (r lockRig) session() *concurrency.Session {
	session, err := concurrency.NewSession(r.client)
	check(r.t, err)
	r.t.Cleanup(session.Orphan)
	return session
}

func TestClientAndServerLocksExcludeEachOther(t *testing.T) {
	t.Parallel()
	const workers, rounds = 8, 15
	r := startLockRig(t)
	put(t, r.client, "counter", "0")
	// It loses updates unless the lock holds.
	increment := func() error {
		counter, err := r.client.Get(r.ctx, "counter")
		if err != nil {
			return err
		}
		n, _ := strconv.Atoi(string(counter.Kvs[0].Value))
		_, err = r.client.Put(r.ctx, "counter", strconv.Itoa(n+1))
		return err
	}
	onClient := func(session *concurrency.Session) error {
		mutex := concurrency.NewMutex(session, "n")
		if err := mutex.Lock(r.ctx); err != nil {
			return err
		}
		return errors.Join(increment(), mutex.Unlock(r.ctx))
	}
	onServer := func(session *concurrency.Session) error {
		held, err := r.locks.Lock(r.ctx, &v3lockpb.LockRequest{Name: []byte("n"), Lease: int64(session.Lease())})
		if err != nil {
			return err
		}
		incremented := increment()
		_, err = r.locks.Unlock(r.ctx, &v3lockpb.UnlockRequest{Key: held.Key})
		return errors.Join(incremented, err)
	}

	var running sync.WaitGroup
	for worker := range workers {
		session := r.session()
		running.Go(func() {
			for round := range rounds {
				locked := onClient
				if (worker+round)%2 == 0 {
					locked = onServer
				}
				if err := locked(session); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	equal(t, "keys", contents(t, r.client, ""), map[string]string{"counter": strconv.Itoa(workers * rounds)})
}

func TestClientMutexSharesItsKeyWithTheLockService(t *testing.T) {
	t.Parallel()
	r := startLockRig(t)
	owner, other := r.session(), r.session()
	key := r.lock("n", int64(owner.Lease()))
	equal(t, "another session's try", concurrency.NewMutex(other, "n").TryLock(r.ctx), concurrency.ErrLocked)
	same := concurrency.NewMutex(owner, "n")
	check(t, same.TryLock(r.ctx))
	equal(t, "the key", same.Key(), string(key))

	waiter := r.enqueue("n", func() error { return concurrency.NewMutex(other, "n").Lock(r.ctx) })
	r.stillWaiting(waiter)
	check(t, owner.Close())
	check(t, <-waiter)
}

func TestClientAndServerCandidatesTakeTurns(t *testing.T) {
	t.Parallel()
	r := startLockRig(t)
	first, third := concurrency.NewElection(r.session(), "e"), concurrency.NewElection(r.session(), "e")
	check(t, first.Campaign(r.ctx, "first"))
	onServer, onClient := r.observe(), third.Observe(r.ctx)
	leads := func(value string) {
		t.Helper()
		equal(t, "the leader observed by the server", onServer(), value)
		equal(t, "the leader observed by the client", string((<-onClient).Kvs[0].Value), value)
		equal(t, "the leader", r.leaderValue(), value)
	}
	leads("first")

	second := r.lease()
	secondWon := r.enqueue("e", func() error { _, err := r.campaign(second, "second"); return err })
	thirdWon := r.enqueue("e", func() error { return third.Campaign(r.ctx, "third") })
	check(t, first.Proclaim(r.ctx, "still first"))
	leads("still first")
	r.stillWaiting(secondWon, thirdWon)

	check(t, first.Resign(r.ctx))
	check(t, <-secondWon)
	leads("second")
	r.stillWaiting(thirdWon)

	r.revoke(second)
	check(t, <-thirdWon)
	leads("third")
}

func TestSTMTransfersKeepTheTotal(t *testing.T) {
	t.Parallel()
	const accounts, transfers = 4, 20
	client := startLockRig(t).client
	for name, isolation := range map[string]concurrency.Isolation{
		"snapshot": concurrency.SerializableSnapshot, "serializable": concurrency.Serializable, "repeatable": concurrency.RepeatableReads,
	} {
		account := func(i int) string { return fmt.Sprint(name, "/", i%accounts) }
		add := func(stm concurrency.STM, key string, amount int) {
			balance, _ := strconv.Atoi(stm.Get(key))
			stm.Put(key, strconv.Itoa(balance+amount))
		}
		var running sync.WaitGroup
		for from := range accounts {
			running.Go(func() {
				for range transfers {
					if _, err := concurrency.NewSTM(client, func(stm concurrency.STM) error {
						add(stm, account(from), -from)
						add(stm, account(from+1), from)
						return nil
					}, concurrency.WithIsolation(isolation), concurrency.WithAbortContext(t.Context())); err != nil {
						t.Error(err)
					}
				}
			})
		}
		running.Wait()
		equal(t, "balances", contents(t, client, name), map[string]string{account(0): "60", account(1): "-20", account(2): "-20", account(3): "-20"})
	}
}
