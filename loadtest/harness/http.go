package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// Do makes an HTTP request, and decodes its JSON answer into reply unless that is
// nil. A refusal is an *ackproto.Error. It may be called from any goroutine.
func (g *Gateway) Do(method, path string, body []byte, reply any) error {
	answer, err := g.fetch(method, path, body)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(answer, reply)
}

func (g *Gateway) fetch(method, path string, body []byte) ([]byte, error) {
	ctx, cancel := g.patiently()
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, g.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if g.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+g.APIKey)
	}
	response, err := headerTransport{g.transport, g.header}.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	var refused struct{ Error *ackproto.Error }
	if json.Unmarshal(answer, &refused) != nil || refused.Error == nil {
		return nil, fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	return nil, refused.Error
}

func (g *Gateway) mustDo(method, path string, reply any) {
	g.t.Helper()
	if err := g.Do(method, path, nil, reply); err != nil {
		g.t.Fatalf("%s %s: %v", method, path, err)
	}
}

// Publish publishes values as one request. An ackproto.Event is sent as it is, and
// any other value as the data of an event without a key.
func (g *Gateway) Publish(topic string, values ...any) ackproto.Receipt {
	g.t.Helper()
	receipt, err := g.TryPublish(topic, values...)
	if err != nil {
		g.t.Fatalf("publish to %s: %v", topic, err)
	}
	return receipt
}

// TryPublish is Publish for a request that may be held or refused. It may be
// called from any goroutine.
func (g *Gateway) TryPublish(topic string, values ...any) (receipt ackproto.Receipt, err error) {
	events := make([]any, len(values))
	for i, value := range values {
		if _, isEvent := value.(ackproto.Event); !isEvent {
			value = map[string]any{"data": value}
		}
		events[i] = value
	}
	body, err := encode(events)
	if err != nil {
		return receipt, err
	}
	err = g.Do(http.MethodPost, "/v1/topics/"+topic, body, &receipt)
	return receipt, err
}

// encode leaves <, > and & as they are, since tests compare data as text.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

// Keyed returns an event with a key. It panics if data cannot be written as JSON.
func Keyed(key string, data any) ackproto.Event {
	encoded, err := encode(data)
	if err != nil {
		panic(err)
	}
	return ackproto.Event{Key: key, Data: encoded}
}

// Deleted returns the event that deletes a key.
func Deleted(key string) ackproto.Event { return ackproto.Event{Key: key, Delete: true} }

// State returns the data of each key of a latest topic, as JSON text.
func (g *Gateway) State(topic string) map[string]string {
	g.t.Helper()
	var page struct{ Events []ackproto.Event }
	g.mustDo(http.MethodGet, "/v1/topics/"+topic, &page)
	state := make(map[string]string, len(page.Events))
	for _, event := range page.Events {
		state[event.Key] = string(event.Data)
	}
	return state
}

// Topic describes a topic. It is zero for one that the gateway does not hold.
func (g *Gateway) Topic(name string) hub.TopicStatus {
	g.t.Helper()
	var list struct{ Topics []hub.TopicStatus }
	g.mustDo(http.MethodGet, "/v1/topics", &list)
	for _, topic := range list.Topics {
		if topic.Name == name {
			return topic
		}
	}
	return hub.TopicStatus{}
}

// AwaitHeld waits until exactly that many publishes are held on a topic.
func (g *Gateway) AwaitHeld(topic string, requests int) {
	g.t.Helper()
	g.Await(fmt.Sprintf("%d held publishes on %s", requests, topic), func() bool { return g.Topic(topic).Held == requests })
}

// A Connection is an open socket, as an operator sees it.
type Connection struct {
	ID            string
	Remote        string
	Subject       string
	Subscriptions []hub.SubscriptionStatus
}

// Connections lists the open sockets, the slowest first.
func (g *Gateway) Connections() []Connection {
	g.t.Helper()
	var list struct{ Connections []Connection }
	g.mustDo(http.MethodGet, "/v1/connections", &list)
	return list.Connections
}

// Kick closes a socket as an administrator.
func (g *Gateway) Kick(id string) {
	g.t.Helper()
	g.mustDo(http.MethodDelete, "/v1/connections/"+id, nil)
}
