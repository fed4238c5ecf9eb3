// Package traffic calls an address at a steady rate, and counts the requests that fail.
package traffic

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// Rate is the number of requests a second.
const Rate = 25

// A request has a connection of its own, so it meets the Service's endpoints of that moment, and Go never retries it.
// The timeout is long, so that a busy machine fails none.
var caller = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}

// Get makes one request to HOST:PORT, and returns the answer.
func Get(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
	if err != nil {
		return "", err
	}
	response, err := caller.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %s", address, response.Status)
	}
	answer, err := io.ReadAll(response.Body)
	return string(answer), err
}

// Client sends requests until it is stopped. One that hangs does not hold up the next.
type Client struct {
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	phases []*Phase
	answer string
}

// Start begins to call HOST:PORT, in a first phase of this name.
func Start(address, phase string) *Client {
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{stop: stop}
	c.Begin(phase)
	c.running.Go(func() {
		ticks := time.Tick(time.Second / Rate)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				c.running.Go(func() { c.call(address) })
			}
		}
	})
	return c
}

// Begin counts the requests from now on under a new name.
func (c *Client) Begin(phase string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.phases = append(c.phases, &Phase{Name: phase})
}

// LastAnswer returns the latest one that came.
func (c *Client) LastAnswer() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answer
}

// Stop waits for the requests under way, and returns the count of all. It may be called again.
func (c *Client) Stop() Tally {
	c.stop()
	c.running.Wait()
	return c.phases
}

func (c *Client) call(address string) {
	c.mu.Lock()
	phase := c.phases[len(c.phases)-1]
	c.mu.Unlock()

	sent := time.Now()
	answer, err := Get(context.Background(), address)

	c.mu.Lock()
	defer c.mu.Unlock()
	phase.Sent++
	if err != nil {
		phase.Failures = append(phase.Failures, fmt.Errorf("at %s: %w", sent.Format("15:04:05.000"), err))
		return
	}
	c.answer = answer
}
