package redact

import (
	"bytes"
	"encoding/json"

	"github.com/rs/zerolog"
)

// logger returns a logger that masks each event and hands it to the given one, whose fields, hooks and writer apply.
func (r *Redactor) logger(to *zerolog.Logger) zerolog.Logger {
	return zerolog.New(relay{r, to}).Level(to.GetLevel())
}

// relay logs each event anew, since a zerolog.Logger does not give away its writer and a hook cannot change a field.
type relay struct {
	redactor *Redactor
	to       *zerolog.Logger
}

func (l relay) Write(event []byte) (int, error) { return l.WriteLevel(zerolog.NoLevel, event) }

func (l relay) WriteLevel(level zerolog.Level, event []byte) (int, error) {
	decoder := json.NewDecoder(bytes.NewReader(l.redactor.JSON(event)))
	if _, err := decoder.Token(); err != nil {
		return 0, err
	}
	again, message := l.to.WithLevel(level), ""
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return 0, err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return 0, err
		}
		switch key, _ := token.(string); key {
		case zerolog.LevelFieldName:
		case zerolog.MessageFieldName:
			_ = json.Unmarshal(value, &message) // zerolog wrote it as a string
		default:
			again.RawJSON(key, value)
		}
	}
	again.Msg(message)
	return len(event), nil
}
