// Package rule runs SQL rules over MQTT. It stores no definitions: a caller
// parses one, has the Runner plan it against a Catalog, and starts the plan.
//
// A running rule is a chain with a spool on disk between its stages:
//
//	broker -> source -> input spool -> processor -> an outbox for each action -> delivery
//
// The source acknowledges a message once it is in the input spool. The input is
// trimmed behind the processor's last stored checkpoint, which keeps the rows of
// open windows, and an outbox is trimmed behind what its destination has
// confirmed. A stage waits while the next spool is full, so a stalled action
// ends up pushing back on the broker.
package rule
