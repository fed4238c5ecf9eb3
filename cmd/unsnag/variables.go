package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/kelseyhightower/envconfig"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	variablePrefix = "UNSNAG"

	annotationHelmVariable = "helm-variable"
	annotationAliasOf      = "alias-of"
)

// argumentNames are the positional arguments, which have variables as flags do.
var argumentNames = []string{"release", "chart"}

func capitals(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func variableName(flag string) string { return variablePrefix + "_" + capitals(flag) }

// helmVariable names the variable that Helm reads for a flag, and sets for its plugins.
func helmVariable(flags *pflag.FlagSet, name, variable string) {
	flags.Lookup(name).Annotations = map[string][]string{annotationHelmVariable: {variable}}
}

// readVariables returns the UNSNAG_* variables that are not blank, by flag name.
//
// envconfig falls back from a tagged field to the unprefixed name, which would let a CI system's VERSION in.
// So the struct is made from the names, with no tags, and cannot drift from the flags either.
func readVariables(names []string) (map[string]string, error) {
	fields := make([]reflect.StructField, len(names))
	for i, name := range names {
		fields[i] = reflect.StructField{Name: capitals(name), Type: reflect.TypeFor[string]()}
	}
	spec := reflect.New(reflect.StructOf(fields))
	if err := envconfig.Process(variablePrefix, spec.Interface()); err != nil {
		return nil, err
	}
	values := map[string]string{}
	for i, name := range names {
		if value := strings.TrimSpace(spec.Elem().Field(i).String()); value != "" {
			values[name] = value
		}
	}
	return values, nil
}

// namesWithVariables leaves out cobra's --help and klog's hidden flags.
func namesWithVariables(flags *pflag.FlagSet) []string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "help" && (!flag.Hidden || flag.Annotations[annotationAliasOf] != nil) {
			names = append(names, flag.Name)
		}
	})
	return names
}

// applyVariables sets each flag that the command line left alone from its UNSNAG_* variable, or else from Helm's.
func applyVariables(flags *pflag.FlagSet) error {
	values, err := readVariables(namesWithVariables(flags))
	if err != nil {
		return err
	}
	return setUntyped(flags, values)
}

// applyHelmVariables is applyVariables for Helm's own command line. It reads only the variables that Helm will.
func applyHelmVariables(flags *pflag.FlagSet) error { return setUntyped(flags, nil) }

// setUntyped gives each flag that the command line left alone its value, or else that of Helm's variable.
func setUntyped(flags *pflag.FlagSet, values map[string]string) error {
	// A flag that was typed under one of its names counts as typed under both.
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, first := range flag.Annotations[annotationAliasOf] {
			flag.Changed = flag.Changed || flags.Changed(first)
			flags.Lookup(first).Changed = flag.Changed
		}
	})
	var problems []error
	for _, name := range namesWithVariables(flags) {
		flag := flags.Lookup(name)
		if flag.Changed {
			continue
		}
		value, given := values[name]
		if !given {
			setFromHelmVariable(flag)
			continue
		}
		flag.Changed = true
		if err := setFromVariable(flag, value, separators[flag.Value.Type()]); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", variableName(name), err))
		}
	}
	return errors.Join(problems...)
}

func setFromHelmVariable(flag *pflag.Flag) {
	for _, variable := range flag.Annotations[annotationHelmVariable] {
		separator := ""
		if variable == "HELM_KUBEASGROUPS" { // the only list among them
			separator = ","
		}
		if setFromVariable(flag, os.Getenv(variable), separator) != nil {
			_ = flag.Value.Set(flag.DefValue) // as in Helm, a malformed value means the default
		}
	}
}

// separators split a variable into a repeated flag. A --set has commas of its own.
var separators = map[string]string{"stringSlice": ",\n", "stringToString": ",\n", "stringArray": "\n"}

// forms say what is expected of a variable, for the types whose own errors quote the parser.
var forms = map[string]string{
	"bool": "true or false", "int": "a whole number", "float32": "a number",
	"duration": "a duration such as 90s or 15m",
}

func setFromVariable(flag *pflag.Flag, value, separators string) error {
	isSeparator := func(char rune) bool { return strings.ContainsRune(separators, char) }
	for _, item := range strings.FieldsFunc(value, isSeparator) {
		item = strings.TrimSpace(item)
		form, isScalar := forms[flag.Value.Type()]
		if isScalar {
			item = strings.ToLower(item)
		}
		if item == "" {
			continue
		}
		if err := flag.Value.Set(item); err != nil && isScalar {
			return fmt.Errorf("%q: expected %s", item, form)
		} else if err != nil {
			return fmt.Errorf("%q: %w", item, err)
		}
	}
	return nil
}

// serviceLink matches what Kubernetes sets for a Service whose name starts with unsnag.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|` +
	`PORT|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$`)

// warnOfUnknownVariables knows the variables of all commands, since one environment serves several.
func warnOfUnknownVariables(log *zerolog.Logger, root *cobra.Command) {
	names := slices.Clone(argumentNames)
	for _, command := range root.Commands() {
		names = append(names, namesWithVariables(command.Flags())...)
	}
	for i, name := range names {
		names[i] = variableName(name)
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		hasOurPrefix := strings.HasPrefix(strings.ToUpper(name), variablePrefix+"_")
		if !hasOurPrefix || slices.Contains(names, name) || serviceLink.MatchString(name) {
			continue
		}
		match, _ := nearest(strings.ToUpper(name), names)
		message := "unknown variable " + name + " is ignored; did you mean " + match + "?"
		log.Warn().Str("variable", name).Str("nearest", match).Msg(message)
	}
}

// nearest returns the known word that takes the fewest edits to reach, and their number.
func nearest(word string, known []string) (match string, distance int) {
	for i, candidate := range known {
		if d := levenshtein.ComputeDistance(word, candidate); i == 0 || d < distance {
			match, distance = candidate, d
		}
	}
	return match, distance
}
