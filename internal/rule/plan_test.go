package rule

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func planText(text string, c catalog) (*Plan, error) {
	definition, err := Parse([]byte(text), "")
	if err != nil {
		return nil, err
	}
	return (&Runner{config: Config{Broker: "tcp://127.0.0.1:1883"}}).Plan(definition, c)
}

func TestRulesAreRefusedByName(t *testing.T) {
	const valid = `"id":"r","sql":"SELECT v FROM demo","actions":[{"nop":{}}]`
	c := catalog{
		"stream keyed": `CREATE STREAM keyed () WITH (DATASOURCE="in", CONF_KEY="nowhere")`,
		"stream wild":  `CREATE STREAM wild () WITH (DATASOURCE="a/#/b")`,
	}
	for change, want := range map[string]string{
		`"id":"a/b"`:   "letters, digits",
		`"sql":" "`:    "sql is missing",
		`"actions":[]`: "actions are missing",
		`"actions":{}`: "must be an array",
		`"graph":{"nodes":{"a":{"type":"source"}}}`:                 "graph is not supported",
		`"options":{"cron":"* * * * *"}`:                            "cron is not supported",
		`"options":{"sendMetaToSink":true}`:                         "sendMetaToSink is not supported",
		`"options":{"qos":2}`:                                       "qos 2 is not supported",
		`"options":{"sendError":"yes"}`:                             "sendError must be true or false",
		`"options":{"lateTolerance":"soon"}`:                        "must be milliseconds or a duration",
		`"sql":"SELECT v FROM keyed"`:                               `CONF_KEY "nowhere"`,
		`"sql":"SELECT v FROM wild"`:                                "# the whole last one",
		`"sql":"SELECT lag(v) FROM demo","options":{"shared":true}`: "shared is for rules with no window",
	} {
		_, err := planText("{"+valid+","+change+"}", c)
		assert.ErrorContains(t, err, want, change)
		assert.NotErrorIs(t, err, ErrAction, change)
	}
}

func TestActionsAreRefusedByName(t *testing.T) {
	const mqtt, rest = `{"mqtt":{"server":"tcp://127.0.0.1:1883","topic":"t",%s}}`, `{"rest":{"url":"http://127.0.0.1/",%s}}`
	for _, test := range [][3]string{
		{`{%s:{}}`, `"kafka"`, "(kafka): this kind of action is not supported"},
		{mqtt, `"topic":""`, "topic is missing"},
		{mqtt, `"topic":"a/#"`, "must not contain # or +"},
		{mqtt, `"server":""`, "server is missing"},
		{mqtt, `"server":"unix://socket"`, `scheme "unix"`},
		{mqtt, `"qos":3`, "qos must be 0, 1 or 2"},
		{mqtt, `"protocolVersion":"5"`, `protocolVersion "5"`},
		{mqtt, `"compression":"gzip"`, "compression is not supported"},
		{mqtt, `"connectionSelector":"c"`, "connectionSelector is not supported"},
		{mqtt, `"format":"protobuf"`, `format "protobuf"`},
		{mqtt, `"resourceId":"gone"`, `resourceId "gone"`},
		{mqtt, `"rootCaPath":"missing.pem"`, "rootCaPath"},
		{mqtt, `"dataTemplate":"{{env \"HOME\"}}"`, `"env" not defined`},
		{mqtt, `"topic":"{{.a}}","batchSize":2`, "batchSize"},
		{rest, `"url":"http://{{.host}}/"`, "no template in the host"},
		{rest, `"bodyType":"formdata"`, `bodyType "formdata"`},
		{rest, `"oauth":{"access":{"url":"http://127.0.0.1/"}}`, "oauth is not supported"},
		{rest, `"headers":{"A":"b\nc"}`, `header "A"`},
	} {
		_, err := planText(`{"id":"r","sql":"SELECT v FROM demo","actions":[`+fmt.Sprintf(test[0], test[1])+`]}`, nil)
		assert.ErrorContains(t, err, test[2], test[1])
		assert.ErrorIs(t, err, ErrAction, test[1])
	}
}

func TestTheDefaultsThatEKuiperWritesAreAccepted(t *testing.T) {
	_, err := planText("\ufeff"+`{"id":"r","sql":"SELECT v FROM demo","graph":null,"actions":[{"log":{"format":"json","compression":"","enableCache":true}}],`+"\r\n"+
		`"options":{"debug":false,"lateTolerance":"1s","concurrency":1,"bufferLength":1024,"sendMetaToSink":false,"qos":1,
		"checkpointInterval":"5m0s","restartStrategy":{"attempts":3},"cron":"","duration":"","cronDatetimeRange":null}}`, nil)
	require.NoError(t, err)
}

func TestSettingsAreLayered(t *testing.T) {
	plan, err := planText(`{"id":"r","sql":"SELECT f(v), f(w) AS g FROM demo","actions":[{"mqtt":{"resourceId":"cloud","topic":"t"}}]}`, catalog{
		"script f":                  "",
		"stream demo":               `CREATE STREAM demo () WITH (DATASOURCE="in", CONF_KEY="Plant")`,
		"sourceConfig mqtt default": `{"username":"u","qos":2}`,
		"sourceConfig mqtt plant":   `{"server":"ssl://127.0.0.1:8883","qos":0}`,
		"sinkConfig mqtt cloud":     `{"server":"tcp://127.0.0.1:1884"}`,
	})
	require.NoError(t, err)
	assert.Equal(t, []any{"ssl://127.0.0.1:8883", "u", 0}, []any{plan.broker.Server, plan.broker.Username, plan.broker.QoS})
	assert.Equal(t, []SettingsRef{{SourceSettings, "mqtt", "default"}, {SourceSettings, "mqtt", "plant"}, {SinkSettings, "mqtt", "cloud"}}, plan.Settings)
	assert.Equal(t, []string{"f"}, plan.Scripts)

	require.NoError(t, CheckSettings(SourceSettings, "mqtt", []byte(`{"qos":0}`)))
	assert.ErrorContains(t, CheckSettings(SourceSettings, "mqtt", []byte(`{"decompression":"zlib"}`)), "decompression")
	assert.ErrorContains(t, CheckSettings(SourceSettings, "kafka", []byte(`{}`)), "kafka")
	assert.ErrorContains(t, CheckSettings(SinkSettings, "file", []byte(`{}`)), "not supported")
}

func TestMaskHidesSecretsAndUnmaskRestoresThem(t *testing.T) {
	const form = `{"sql":"SELECT a FROM s WHERE a < 1","n":9007199254740993,"actions":[
		{"mqtt":{"server":"tcp://u:%[1]s@127.0.0.1:1883","Password":"%[1]s","privateKeyRaw":"%[1]s","username":"u"}},
		{"rest":{"url":"http://127.0.0.1:80/a@b?x=1&api_key=%[1]s","headers":{"Authorization":"%[1]s","Accept":"*/*"}}}]}`
	stored := fmt.Appendf(nil, form, "hunter2")
	assert.JSONEq(t, fmt.Sprintf(form, mask), string(Mask(stored)))
	assert.Contains(t, string(Mask(stored)), "9007199254740993")
	restored, err := Unmask(Mask(stored), stored)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(restored))
	changed := fmt.Appendf(nil, form, "new")
	restored, err = Unmask(changed, stored)
	require.NoError(t, err)
	assert.Equal(t, changed, restored)
}

func TestASecretFollowsItsActionAndGoesNowhereElse(t *testing.T) {
	mqtt := func(server, topic, password string) string {
		return fmt.Sprintf(`{"mqtt":{"server":%q,"topic":%q,"password":%q}}`, server, topic, password)
	}
	rule := func(actions ...string) []byte { return []byte(`{"actions":[` + strings.Join(actions, ",") + `]}`) }
	const rest = `{"rest":{"url":"http://c/?token=secret"}}`
	a, b1, b2 := mqtt("a", "t", "A"), mqtt("b", "1", "B1"), mqtt("b", "2", "B2")
	stored := rule(a, b1, b2, rest)

	for _, want := range [][]byte{rule(rest, b2, b1, a), rule(b2), rule(`{"nop":{}}`, a, b1), rule(mqtt("a", "edited", "A"), a)} {
		got, err := Unmask(Mask(want), stored)
		require.NoError(t, err)
		assert.JSONEq(t, string(want), string(got))
	}
	for _, action := range []string{mqtt("other", "t", mask), mqtt("b", "either", mask), `{"rest":{"url":"http://c/edited?token=******"}}`} {
		_, err := Unmask(rule(action), stored)
		require.ErrorContains(t, err, "send the real value", action)
	}
	_, err := Unmask([]byte(`{"server":"b","password":"******"}`), []byte(`{"server":"a","password":"A"}`))
	require.ErrorContains(t, err, `"password" holds the mask`)
}
