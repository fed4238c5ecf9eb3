package plane

import (
	"context"
	"errors"
)

// Attach starts a further server, such as a scheduler, that ends with the plane. It runs and logs in Dir.
func (p *Plane) Attach(program string, args ...string) error {
	companion, err := spawn(p.Dir, program, args...)
	if err == nil {
		p.companions = append(p.companions, companion)
	}
	return err
}

// Await waits until try succeeds, or an attached server has ended.
func (p *Plane) Await(ctx context.Context, try func(context.Context) error) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	err := poll(ctx, nil, func(ctx context.Context) error {
		if p.Crashed() != nil {
			giveUp()
		}
		return try(ctx)
	})
	return errors.Join(err, p.Crashed())
}

// Crashed returns the end of the log of each attached server that has exited.
func (p *Plane) Crashed() error {
	var crashes error
	for _, companion := range p.companions {
		crashes = errors.Join(crashes, companion.ended())
	}
	return crashes
}
