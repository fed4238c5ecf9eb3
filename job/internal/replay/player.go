package replay

import (
	"errors"
	"net/http"
	"sync"
)

var errUnrecorded = errors.New("no answer is recorded for this request at this point")

// player answers from a recording.
type player struct {
	mutex   sync.Mutex
	answers map[question][]Answer
	// lease is the Lease as last written, from when a run takes it until it gives it back.
	lease []byte
}

func newPlayer(recorded *recording) *player {
	p := &player{answers: map[question][]Answer{}}
	for _, exchange := range recorded.Exchanges {
		p.answers[exchange.question] = append(p.answers[exchange.question], exchange.Answer)
	}
	return p
}

func (p *player) answer(asked question, request Request, runs runNames) (Answer, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if request.IsLease() && p.lease != nil {
		return p.echoLease(request), nil
	}
	answer, found := p.next(asked)
	// Discovery runs in the background, so it may land on either side of a write.
	for !found && discoveryPath.MatchString(request.Path) && asked.State > 0 {
		asked.State--
		answer, found = p.last(asked)
	}
	if !found {
		return Answer{}, errUnrecorded
	}
	if request.Holder() != "" && answer.succeeded() {
		p.lease = request.Body
	}
	answer.Body = runs.reveal(answer.Body)
	return answer, nil
}

// next gives a question's answers in order, and then the last for ever: how often a run polls depends on the machine.
func (p *player) next(asked question) (Answer, bool) {
	answers := p.answers[asked]
	if len(answers) <= 1 {
		return p.last(asked)
	}
	p.answers[asked] = answers[1:]
	return answers[0], true
}

func (p *player) last(asked question) (Answer, bool) {
	answers := p.answers[asked]
	if len(answers) == 0 {
		return Answer{}, false
	}
	return answers[len(answers)-1], true
}

// echoLease stands in for the server while a run holds the Lease. It renews by the clock, which no recording foresees.
func (p *player) echoLease(request Request) Answer {
	if request.Method != http.MethodGet {
		p.lease = request.Body
	}
	answer := Answer{Status: http.StatusOK, ContentType: "application/json", Body: p.lease}
	if request.Method != http.MethodGet && request.Holder() == "" {
		p.lease = nil
	}
	return answer
}
