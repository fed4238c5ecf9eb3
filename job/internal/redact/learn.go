package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/fields"
)

// shortestCredential keeps a password such as "a" from blotting out every message.
const shortestCredential = 4

func (r *Redactor) learn(note func()) {
	if r == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.masked = nil
	note()
}

func (r *Redactor) learnLater(note func()) {
	r.learn(func() { r.unread = append(r.unread, note) })
}

// LearnCredentials notes the passwords and tokens that unsnag itself logs in with.
func (r *Redactor) LearnCredentials(credentials ...string) {
	r.learn(func() {
		for _, credential := range credentials {
			r.secrets.note(credential)
			if len(credential) >= shortestCredential && !slices.Contains(r.credentials, credential) {
				r.credentials = append(r.credentials, credential)
			}
		}
	})
}

// LearnLogin notes a password, also as basic authentication spells it.
func (r *Redactor) LearnLogin(user, password string) {
	if password != "" {
		r.LearnCredentials(password, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
}

// LearnAddress notes the password and the query of a URL. Signed URLs carry their token in the query.
func (r *Redactor) LearnAddress(address string) {
	_, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return
	}
	if parsed, err := url.Parse(address); err == nil {
		password, _ := parsed.User.Password()
		r.LearnCredentials(password, parsed.RawQuery)
	} else if at := strings.LastIndex(rest, "@"); at > 0 {
		// A slash in the password: the parser's error quotes what it took for a port.
		_, password, _ := strings.Cut(rest[:at], ":")
		port, _, _ := strings.Cut(password, "/")
		r.LearnCredentials(rest[:at], port)
	}
}

// LearnEnvironment notes the NAME=value pairs that are named like a password. Plugins inherit them, and may print them.
func (r *Redactor) LearnEnvironment(variables []string) {
	r.learnLater(func() {
		for _, variable := range variables {
			name, value, _ := strings.Cut(variable, "=")
			// PWD and OLDPWD are folders.
			if roleOf(name) == secretRole && !strings.HasPrefix(value, "/") {
				r.secrets.note(value)
			}
		}
	})
}

// LearnArguments notes the arguments of a program that unsnag runs.
func (r *Redactor) LearnArguments(arguments []string) {
	r.learn(func() {
		for _, argument := range arguments {
			r.private.note(argument)
		}
	})
}

// LearnAssignment notes what the parser of a --set flag may make of a password: a key, if the password holds a comma,
// or the name of a file.
func (r *Redactor) LearnAssignment(item string) {
	path, text, _ := strings.Cut(item, "=")
	if roleOf(path[strings.LastIndex(path, ".")+1:]) != secretRole {
		return
	}
	r.learn(func() {
		for part := range strings.SplitSeq(text, ",") {
			if part, _, _ = strings.Cut(part, "="); looksRandom(part) && !strings.ContainsAny(part, "./") {
				r.secrets.note(part)
			}
		}
	})
}

// LearnNames notes names that stay readable even if a password is the same.
func (r *Redactor) LearnNames(names ...string) {
	r.learn(func() {
		for _, name := range names {
			r.noteName(name)
		}
	})
}

// LearnValues notes the values that a user gives a chart.
func (r *Redactor) LearnValues(values map[string]any) {
	r.learn(func() { r.walk(values, place{class: private}) })
}

// LearnStoredValues is LearnValues for the JSON in a release record.
func (r *Redactor) LearnStoredValues(text string) {
	r.learnLater(func() {
		var values map[string]any
		_ = json.Unmarshal([]byte(text), &values) // what does not parse reaches no template
		r.walk(values, place{class: private})
	})
}

// LearnDefaults notes a chart's own values. They are published with it, so only the sensitive ones are masked.
func (r *Redactor) LearnDefaults(values map[string]any) {
	r.learn(func() { r.walk(values, place{}) })
}

// LearnObjects notes the sensitive fields and the names of objects or lists. It keeps no object, only strings.
func (r *Redactor) LearnObjects(objects ...fields.Object) {
	r.learn(func() {
		for _, obj := range objects {
			if obj != nil {
				r.walkObject(obj.Object, "")
			}
		}
	})
}

// LearnJSON is LearnObjects for an answer of the API server that unsnag does not decode itself.
func (r *Redactor) LearnJSON(body []byte) {
	r.learnLater(func() {
		var content map[string]any
		_ = json.Unmarshal(body, &content) // what does not parse reaches no template
		r.walkObject(content, "")
	})
}

var documentSeparator = regexp.MustCompile(`(?m)^---.*$`)

// LearnManifest is LearnObjects for YAML documents, which need not parse. It is slow: wait for an error.
func (r *Redactor) LearnManifest(text string) {
	r.learn(func() {
		for _, document := range documentSeparator.Split(text, -1) {
			var content map[string]any
			if yaml.Unmarshal([]byte(document), &content) == nil {
				r.walkObject(content, "")
			} else {
				r.private.note(document)
			}
		}
	})
}
