package transport

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"skiff/tests/harness"
)

// HTTP/2's initial values.
const (
	frameBytes  = 16 << 10
	windowBytes = 65535
)

// As the value of a header, absent leaves it out.
const absent = "\x00"

// wideOpen lets every reply come whole. Without it, a stream stalls after windowBytes.
var wideOpen = http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30}

// peer is an HTTP/2 client that does only as it is told. It reads, and sends what has been written,
// only while it waits for something.
type peer struct {
	net.Conn
	frames *http2.Framer

	settings map[http2.SettingID]uint32 // The server's.
	goAways  []goAway

	t       *testing.T
	scheme  string
	output  *bufio.Writer
	block   bytes.Buffer
	encoder *hpack.Encoder
	calls   map[uint32]*call
	nextID  uint32
	window  int // What may be sent.
	pongs   int
}

type goAway struct {
	lastID uint32
	code   http2.ErrCode
}

// call is one stream, and what has come on it.
type call struct {
	id     uint32
	blocks []map[string]string // The headers, and then any trailers.
	data   []byte
	ended  bool   // By END_STREAM.
	reset  string // The code of a RST_STREAM.

	peer   *peer
	credit int // Window updates received, less bytes sent.
}

// connect returns once settings have been exchanged.
func connect(t *testing.T, server *harness.Server, settings ...http2.Setting) *peer {
	t.Helper()
	connection, err := net.Dial("tcp", server.Address())
	check(t, err)
	p := &peer{Conn: connection, t: t, scheme: "http", calls: map[uint32]*call{}, nextID: 1, window: windowBytes}
	if server.TLS != nil {
		config := server.TLS.Clone()
		config.NextProtos = []string{"h2"}
		p.Conn, p.scheme = tls.Client(connection, config), "https"
	}
	t.Cleanup(func() { connection.Close() })
	check(t, p.SetDeadline(time.Now().Add(harness.Patience)))
	p.output, p.encoder = bufio.NewWriterSize(p.Conn, 256<<10), hpack.NewEncoder(&p.block)
	p.frames = http2.NewFramer(p.output, bufio.NewReader(p.Conn))
	p.frames.ReadMetaHeaders = hpack.NewDecoder(4096, nil)

	// Here and below, the writer keeps its first error for the next flush.
	_, _ = p.output.WriteString(http2.ClientPreface)
	_ = p.frames.WriteSettings(settings...)
	_ = p.frames.WriteWindowUpdate(0, math.MaxInt32-windowBytes)
	p.until("the server's settings", func() bool { return p.settings != nil })
	p.ping()
	return p
}

// step sends what has been written, and takes in one frame.
func (p *peer) step() error {
	// If the server has hung up, what it said first is of more use than the error in writing.
	_ = p.output.Flush()
	frame, err := p.frames.ReadFrame()
	if err != nil {
		return err
	}
	c := p.calls[frame.Header().StreamID]
	if c == nil {
		c = &call{}
	}
	switch frame := frame.(type) {
	case *http2.SettingsFrame:
		if frame.IsAck() {
			break
		}
		if p.settings == nil {
			p.settings = map[http2.SettingID]uint32{http2.SettingInitialWindowSize: windowBytes}
		}
		for i := range frame.NumSettings() {
			p.settings[frame.Setting(i).ID] = frame.Setting(i).Val
		}
		_ = p.frames.WriteSettingsAck()
	case *http2.PingFrame:
		if frame.IsAck() {
			p.pongs++
		} else {
			_ = p.frames.WritePing(true, frame.Data)
		}
	case *http2.GoAwayFrame:
		p.goAways = append(p.goAways, goAway{frame.LastStreamID, frame.ErrCode})
	case *http2.WindowUpdateFrame:
		if frame.StreamID == 0 {
			p.window += int(frame.Increment)
		}
		c.credit += int(frame.Increment)
	case *http2.MetaHeadersFrame:
		block := map[string]string{}
		for _, field := range frame.Fields {
			block[field.Name] = field.Value
		}
		c.blocks, c.ended = append(c.blocks, block), frame.StreamEnded()
	case *http2.DataFrame:
		c.data, c.ended = append(c.data, frame.Data()...), frame.StreamEnded()
	case *http2.RSTStreamFrame:
		if c.reset == "" {
			c.reset = frame.ErrCode.String()
		}
	}
	return nil
}

func (p *peer) until(what string, done func() bool) {
	p.t.Helper()
	for !done() {
		if err := p.step(); err != nil {
			p.t.Fatalf("waiting for %s: %v (GOAWAY: %v)", what, err, p.goAways)
		}
	}
}

func (p *peer) flush() {
	p.t.Helper()
	check(p.t, p.output.Flush())
}

// ping returns once the server has read all that was written before.
func (p *peer) ping() {
	p.t.Helper()
	before := p.pongs
	_ = p.frames.WritePing(false, [8]byte{})
	p.until("the answer to a ping", func() bool { return p.pongs > before })
}

// survived requires that the connection still serves.
func (p *peer) survived() {
	p.t.Helper()
	p.invoke(rangePath, smallRange).expect(codes.OK, "")
	harness.Equal(p.t, "GOAWAY", p.goAways, nil)
}

// encode gives the header block of a call. The changes are names and values in turn.
func (p *peer) encode(path string, changes ...string) []byte {
	fields := map[string]string{
		":method": "POST", ":scheme": p.scheme, ":authority": "localhost", ":path": path,
		"content-type": "application/grpc", "te": "trailers",
	}
	for change := range slices.Chunk(changes, 2) {
		fields[change[0]] = change[1]
	}
	p.block.Reset()
	for _, name := range slices.Sorted(maps.Keys(fields)) { // A colon sorts before any letter.
		if fields[name] != absent {
			_ = p.encoder.WriteField(hpack.HeaderField{Name: name, Value: fields[name]})
		}
	}
	return p.block.Bytes()
}

func (p *peer) newCall() *call {
	c := &call{id: p.nextID, peer: p}
	p.calls[c.id] = c
	p.nextID += 2
	return c
}

// open writes a call's headers.
func (p *peer) open(path string, changes ...string) *call {
	c, parts := p.newCall(), slices.Collect(slices.Chunk(p.encode(path, changes...), frameBytes))
	_ = p.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: c.id, BlockFragment: parts[0], EndHeaders: len(parts) == 1})
	for i := 1; i < len(parts); i++ {
		_ = p.frames.WriteContinuation(c.id, i == len(parts)-1, parts[i])
	}
	return c
}

// invoke writes the whole of a call.
func (p *peer) invoke(path string, request proto.Message, changes ...string) *call {
	p.t.Helper()
	return p.open(path, changes...).send(framed(request)).closeSend()
}

// watch returns once the watch is created.
func (p *peer) watch(key string) *call {
	p.t.Helper()
	c := p.open(watchPath).send(framed(watchOf(key)))
	c.next()
	return c
}

func prefix(flag byte, length int) []byte {
	return binary.BigEndian.AppendUint32([]byte{flag}, uint32(length))
}

func marshal(message proto.Message) []byte {
	bytes, err := proto.Marshal(message)
	if err != nil {
		panic(err)
	}
	return bytes
}

func framed(message proto.Message) []byte { return withPrefix(0, marshal(message)) }

func withPrefix(flag byte, body []byte) []byte { return append(prefix(flag, len(body)), body...) }

func (c *call) isOver() bool { return c.ended || c.reset != "" }

// trySend obeys flow control, and gives up quietly once the server has ended the call.
func (c *call) trySend(data []byte) error {
	p := c.peer
	for len(data) > 0 && !c.isOver() {
		size := min(len(data), frameBytes, p.window, int(p.settings[http2.SettingInitialWindowSize])+c.credit)
		if size <= 0 {
			if err := p.step(); err != nil {
				return err
			}
			continue
		}
		_ = p.frames.WriteData(c.id, false, data[:size])
		data, p.window, c.credit = data[size:], p.window-size, c.credit-size
	}
	return nil
}

func (c *call) send(data []byte) *call {
	c.peer.t.Helper()
	if err := c.trySend(data); err != nil {
		c.peer.t.Fatalf("waiting for room to send: %v (GOAWAY: %v)", err, c.peer.goAways)
	}
	return c
}

func (c *call) closeSend() *call {
	if !c.isOver() {
		_ = c.peer.frames.WriteData(c.id, true, nil)
	}
	return c
}

func (c *call) cancel() { _ = c.peer.frames.WriteRSTStream(c.id, http2.ErrCodeCancel) }

// next takes a message.
func (c *call) next() (message []byte) {
	c.peer.t.Helper()
	end := func() int { return 5 + int(binary.BigEndian.Uint32(c.data[1:])) }
	isWhole := func() bool { return len(c.data) >= 5 && len(c.data) >= end() }
	c.peer.until("a message", func() bool { return isWhole() || c.isOver() })
	if !isWhole() {
		c.peer.t.Fatalf("got %v, want a message", c)
	}
	message, c.data = c.data[5:end()], c.data[end():]
	return message
}

func (c *call) wait() *call {
	c.peer.t.Helper()
	c.peer.until("the end of a call", c.isOver)
	return c
}

// header looks in the trailers too.
func (c *call) header(name string) (value string) {
	for _, block := range c.blocks {
		value += block[name]
	}
	return value
}

// has takes the message as it is on the wire.
func (c *call) has(code codes.Code, message string) bool {
	return c.ended && c.header("grpc-status") == strconv.Itoa(int(code)) && c.header("grpc-message") == message
}

func (c *call) isRefused() bool {
	return c.has(codes.ResourceExhausted, "etcdserver: too many requests")
}

// expect waits for the call's status. A message that ends in "..." may go on in any way.
func (c *call) expect(code codes.Code, message string) *call {
	c.peer.t.Helper()
	got := c.wait().header("grpc-message")
	if start, isOpen := strings.CutSuffix(message, "..."); isOpen && strings.HasPrefix(got, start) {
		message = got
	}
	if !c.has(code, message) {
		c.peer.t.Errorf("got %v, want status %d: %s", c, code, message)
	}
	return c
}

func (c *call) String() string {
	return fmt.Sprintf("{headers %v, %d bytes, ended %v, reset %q}", c.blocks, len(c.data), c.ended, c.reset)
}
