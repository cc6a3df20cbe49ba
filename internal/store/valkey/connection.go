package valkey

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store/remote"
)

// maxInFlight keeps valkey-go's queue of 1,024 commands from filling, since a
// command that waits for a place there ignores its deadline.
const maxInFlight = 128

// A connection is a client that has reached every primary. An outage ends it for
// good, since a new client is the only sure way to find the new primary after every
// kind of failover.
type connection struct {
	valkey.Client
	*remote.Link
	cluster   bool
	primaries []string // a key on each, as they were when it was made
	inFlight  chan struct{}
}

// headroomScript writes a mebibyte before the probe, so that a nearly full server
// fails the probe. Otherwise it would pass whenever a key expired, and the outage
// would end and begin again without pause.
var headroomScript = valkey.NewLuaScript(`
redis.call('SET', KEYS[1], '', 'PX', 2000)
return redis.call('SETRANGE', KEYS[1], 2^20, 'x')`)

// probeScript uses every command that the store needs, and begins with a write
// that a full server refuses.
var probeScript = valkey.NewLuaScript(`
redis.call('SET', KEYS[1], '', 'PX', 10000)
redis.call('SETRANGE', KEYS[1], 0, redis.call('TIME')[1])
redis.call('GETRANGE', KEYS[1], 0, redis.call('STRLEN', KEYS[1]))
redis.call('PEXPIRE', KEYS[1], 10000)
redis.call('MGET', KEYS[1])
redis.call('SCAN', 0, 'COUNT', 1)
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'probe', #redis.call('HGETALL', KEYS[1]))
redis.call('HGET', KEYS[1], redis.call('HRANDFIELD', KEYS[1]))
redis.call('HSCAN', KEYS[1], 0)
return redis.call('HDEL', KEYS[1], 'probe')`)

// connect is the [remote.Driver]'s Connect.
func (s *Store) connect(ctx context.Context) (err error) {
	conn := s.conn.Load()
	if conn != nil && conn.Alive.Err() == nil {
		conn, err = s.examine(*conn)
	} else {
		conn, err = s.dial(ctx)
	}
	if err != nil {
		conn = &connection{Link: remote.FailedLink(err)}
	}
	s.conn.Store(conn)
	return err
}

// dial returns a connection, once every primary has taken a write or one has turned
// out to be full.
func (s *Store) dial(ctx context.Context) (*connection, error) {
	client, err := valkey.NewClient(s.target.clientOption())
	if err != nil {
		return nil, err
	}
	conn := connection{Client: client, cluster: client.Mode() == valkey.ClientModeCluster, inFlight: make(chan struct{}, maxInFlight)}
	conn.Link = remote.NewLink(ctx)
	context.AfterFunc(conn.Alive, client.Close)
	return s.examine(conn)
}

// examine probes every primary, and returns the connection with a new link that says
// what it found. If a primary cannot even be read, it ends the connection.
func (s *Store) examine(conn connection) (*connection, error) {
	conn.Link = conn.Renewed()
	slowly := max(s.target.Timeout, 2*time.Second) // this may have to connect first
	err := conn.Timed(slowly, func(ctx context.Context) (err error) {
		if conn.primaries, err = conn.routingKeys(ctx, s.prefix); err != nil || conn.cluster {
			return err
		}
		return conn.checkUnsharded(ctx, s.prefix)
	})
	for i := 0; err == nil && i < len(conn.primaries); i++ {
		err = conn.probe(conn.primaries[i], slowly, s.target.Timeout)
	}
	switch {
	case refusesWrites(err):
		conn.StopWriting(err)
	case err != nil:
		conn.End(err)
		return nil, context.Cause(conn.Alive)
	}
	return &conn, nil
}

// probe tries one primary. The connection is made first, and then it has to
// answer as quickly as it will have to afterwards.
func (conn *connection) probe(key string, slowly, timeout time.Duration) error {
	run := func(script *valkey.Lua) remote.Exchange {
		return func(ctx context.Context) error { return script.Exec(ctx, conn, []string{key}, nil).Error() }
	}
	if err := conn.Timed(slowly, run(headroomScript)); err != nil {
		return err
	}
	err := conn.Timed(timeout, run(probeScript))
	if refusesWrites(err) {
		_ = conn.Timed(slowly, func(ctx context.Context) error { // failing that, it expires
			return conn.Do(ctx, conn.B().Del().Key(key).Build()).Error()
		})
	}
	return err
}

// errHiddenShards is for a Cluster that the client has taken for one node, because it
// may not ask for the shards. Every decision would fail there.
var errHiddenShards = errors.New("it is a Cluster, but does not tell its shards")

// checkUnsharded reads two keys that a Cluster would not have together.
func (conn *connection) checkUnsharded(ctx context.Context, prefix string) error {
	err := conn.Do(ctx, conn.B().Mget().Key(routingKey(prefix, 0), routingKey(prefix, 1)).Build()).Error()
	if hasCode(err, "CROSSSLOT", "MOVED") {
		return errHiddenShards
	}
	return err
}

func routingKey(prefix string, n int) string { return prefix + "p2:{" + strconv.Itoa(n) + "}" }

// routingKeys returns one key on each primary. A command that names such a key
// is sent to that primary.
func (conn *connection) routingKeys(ctx context.Context, prefix string) ([]string, error) {
	if !conn.cluster {
		return []string{routingKey(prefix, 0)}, nil
	}
	ranges, err := conn.Do(ctx, conn.B().ClusterSlots().Build()).ToArray()
	if err != nil {
		return nil, err
	}
	owners, wanted := map[uint16]string{}, map[string]bool{}
	for _, r := range ranges {
		first, last, owner, err := slotRange(r)
		if err != nil {
			return nil, err
		}
		wanted[owner] = true
		for slot := first; slot <= last; slot++ {
			owners[uint16(slot)] = owner
		}
	}
	if len(owners) < slotCount {
		return nil, errors.New("some of the Cluster's slots have no primary")
	}
	var routingKeys []string
	for n := 0; len(wanted) > 0; n++ {
		get := conn.B().Get().Key(routingKey(prefix, n)).Build()
		if owner := owners[get.Slot()]; wanted[owner] {
			routingKeys = append(routingKeys, routingKey(prefix, n))
			delete(wanted, owner)
		}
	}
	return routingKeys, nil
}

const slotCount = 16384

// slotRange reads [first, last, [host, port, id], replicas...].
func slotRange(m valkey.ValkeyMessage) (first, last int64, owner string, err error) {
	fields, err := m.ToArray()
	if err != nil || len(fields) < 3 {
		return 0, 0, "", errors.Join(errOddReply, err)
	}
	first, firstErr := fields[0].AsInt64()
	last, lastErr := fields[1].AsInt64()
	primary, err := fields[2].ToArray()
	if err = errors.Join(firstErr, lastErr, err); err != nil || len(primary) < 3 {
		return 0, 0, "", errors.Join(errOddReply, err)
	}
	owner, err = primary[2].ToString()
	return first, last, owner, err
}

var errOddReply = errors.New("the server's reply has an unknown form")

// get reads keys and the server's time in one round trip. On a Cluster, the keys
// of a batch must share a slot. A key that is missing reads as empty.
func (conn *connection) get(ctx context.Context, batches [][]string) (values []string, now int64, err error) {
	commands := make([]valkey.Completed, 0, len(batches)+1)
	for _, names := range batches {
		commands = append(commands, conn.B().Mget().Key(names...).Build())
	}
	replies := conn.DoMulti(ctx, append(commands, conn.B().Time().Build().SetSlot(batches[0][0]))...)

	for i, names := range batches {
		batch, err := replies[i].AsStrSlice()
		if err != nil || len(batch) != len(names) {
			return nil, 0, cmp.Or(err, errOddReply)
		}
		if i == 0 {
			values = batch
		} else {
			values = append(values, batch...)
		}
	}
	now, err = parseTime(replies[len(batches)])
	return values, now, err
}

func parseTime(reply valkey.ValkeyResult) (int64, error) {
	clock, err := reply.AsIntSlice()
	if err != nil || len(clock) != 2 {
		return 0, cmp.Or(err, errOddReply)
	}
	return clock[0]*1000 + clock[1]/1000, nil
}

// hasCode reports whether err is the server's own, and contains one of the texts.
func hasCode(err error, texts ...string) bool {
	_, ok := errors.AsType[*valkey.ValkeyError](err)
	return ok && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}

// refusesWrites reports whether an error is that of a server which can still be read: its
// memory or its disk is full, or it lacks the replicas that it is told to write to.
func refusesWrites(err error) bool { return hasCode(err, "OOM command", "MISCONF ", "NOREPLICAS ") }

// isSetupError reports whether an error will last until someone changes a setting.
func isSetupError(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, errHiddenShards) || hasCode(err, "WRONGPASS", "NOAUTH", "NOPERM", "ACL failure", "can't run this command",
		"DB index", "SELECT is not allowed", "without any password", "cluster support disabled",
		"No such master", "unknown command")
}
