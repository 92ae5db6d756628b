package peers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// The scenario needs all four services. The API reads the seeded accounts, adds to the
// seeded orders and publishes to Redis, and the worker adds to the seeded invoices. The
// order's id and the stream's length are wrong if an earlier scenario has left anything.
const (
	placed   = `{"id":1001,"amount":500,"total":400,"invoiced":false}`
	invoiced = `[{"id":1001,"amount":500,"total":400,"invoiced":true}]`

	// steps are scenario, as a contract has it.
	steps = `
      - {http: POST /api/orders, as: enterprise, json: {amount: 500}, expect: 'json == ` + placed + `'}
      - {redis: [XLEN, orders], expect: reply == 1}
      - {http: GET /api/orders, as: enterprise, within: 1m, expect: 'json == ` + invoiced + `'}
`
)

var errAnswer = errors.New("wrong answer")

// scenario waits for the API, which is healthy once it reaches the database. The caller
// must have waited for Redis.
func scenario(ctx context.Context, api, queue string) error {
	client := &http.Client{Transport: new(http.Transport)}
	defer client.CloseIdleConnections()
	expect := func(method, path, body, want string) error {
		request, err := http.NewRequestWithContext(ctx, method, "http://"+api+path, strings.NewReader(body))
		if err != nil {
			return err
		}
		request.SetBasicAuth("enterprise", "test")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		got, err := io.ReadAll(response.Body)
		if err == nil && (response.StatusCode >= 300 || strings.TrimSpace(string(got)) != want) {
			err = fmt.Errorf("%w: %s %s gave %s %q, not %q", errAnswer, method, path, response.Status, got, want)
		}
		return err
	}
	if err := poll(func() error { return expect(http.MethodGet, "/healthz", "", "") }); err != nil {
		return err
	}
	if err := expect(http.MethodPost, "/api/orders", `{"amount":500}`, placed); err != nil {
		return err
	}
	if events, err := redis.Int(askRedis(queue, "XLEN", "orders")); err != nil {
		return err
	} else if events != 1 {
		return fmt.Errorf("%w: the stream has %d events, not 1", errAnswer, events)
	}
	return poll(func() error { return expect(http.MethodGet, "/api/orders", "", invoiced) })
}

func askRedis(address, command string, args ...any) (any, error) {
	conn, err := redis.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Do(command, args...)
}

// poll asks less often as the wait grows, so as not to take the CPU from what it waits for.
func poll(try func() error) error {
	for start := time.Now(); ; time.Sleep(min(max(time.Since(start)/10, time.Millisecond), 10*time.Millisecond)) {
		if err := try(); err == nil || time.Since(start) > time.Minute {
			return err
		}
	}
}

func awaitRedis(address string) error {
	return poll(func() error {
		_, err := askRedis(address, "PING")
		return err
	})
}
