package spool

import (
	"encoding/binary"
	"hash/crc32"
	"time"
)

// Record is one message in a spool.
type Record struct {
	// Seq and Time are set by Append. Seq counts from 1.
	Seq  uint64
	Time time.Time
	// Topic is where the message came from or goes to.
	Topic   string
	Payload []byte
	QoS     byte
	ID      uint16
}

// On disk, little-endian: CRC-32C of the rest (4 bytes), Unix nanoseconds (8),
// QoS (1), ID (2), length of the topic (4), topic, payload.
const headerBytes = 19

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (r *Record) encode(buffer []byte, at time.Time) []byte {
	data := append(buffer[:0], 0, 0, 0, 0)
	data = binary.LittleEndian.AppendUint64(data, uint64(at.UnixNano()))
	data = append(data, r.QoS)
	data = binary.LittleEndian.AppendUint16(data, r.ID)
	data = binary.LittleEndian.AppendUint32(data, uint32(len(r.Topic)))
	data = append(append(data, r.Topic...), r.Payload...)
	binary.LittleEndian.PutUint32(data, crc32.Checksum(data[4:], castagnoli))
	return data
}

// decode reports whether the data is intact. It keeps an equal topic, which saves an allocation.
func (r *Record) decode(data []byte) bool {
	if len(data) < headerBytes || binary.LittleEndian.Uint32(data) != crc32.Checksum(data[4:], castagnoli) {
		return false
	}
	r.Time = time.Unix(0, int64(binary.LittleEndian.Uint64(data[4:])))
	r.QoS, r.ID = data[12], binary.LittleEndian.Uint16(data[13:])
	end := headerBytes + int(binary.LittleEndian.Uint32(data[15:]))
	if topic := data[headerBytes:end]; string(topic) != r.Topic {
		r.Topic = string(topic)
	}
	r.Payload = data[end:len(data):len(data)]
	return true
}
