package api

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/provider/huawei/model"
)

func TestAPageIsReadAsEncodingJSONReadsIt(t *testing.T) {
	for _, members := range []string{
		`null`,
		`[]`,
		`[{"id":"a","weight":1,"status":[{"operating_status":"ONLINE"},{"operating_status":"OFFLINE"}]},{"id":"b"},null]`,
		`[{"id":"a","name":null,"status":null,"weight":null},{"id":"b","status":[]}]`,
		`[{"ID":"a","Protocol_Port":80,"protocolport":81,"unknown":{"id":"b"}}]`,
		`[{"id":"a","id":"b","name":"\u00e9\ud800 ` + "\xff" + `"}]`,
	} {
		var want, got []model.Member
		require.NoError(t, json.Unmarshal([]byte(members), &want))
		body := []byte(` {"before":1,"members":` + members + `,"after":{"a":[2]}}` + "\n")
		rest, found, err := decodePage(body, "members", func(m model.Member) { got = append(got, m) })
		require.NoError(t, err, members)
		// The next page overwrites the body.
		clear(body)
		require.True(t, found)
		require.ElementsMatch(t, want, got, members)
		require.Equal(t, envelope{"before": []byte(`1`), "after": []byte(`{"a":[2]}`)}, rest)
	}
}

func TestADamagedPageIsAnError(t *testing.T) {
	const whole = `{"things":[{"id":"a"},{"id":"b"}],"page_info":{"next_marker":"b"}}`
	damaged := []string{whole + "}", whole + whole, `[]`, `{"things":{}}`, `{"things":[7]}`, `{"things":[{"id":7}]}`, `{"things":[{},]}`}
	for length := range len(whole) {
		damaged = append(damaged, whole[:length])
	}
	for _, body := range damaged {
		_, _, err := decodePage([]byte(body), "things", func(thing) {})
		require.Error(t, err, body)
	}
}
