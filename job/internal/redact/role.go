package redact

import (
	"slices"
	"strings"
)

// role is what a key says of its value.
type role int

const (
	noRole role = iota
	secretRole
	privateRole
	// referenceRole is that of a key such as existingSecret, whose value names a secret and is none.
	referenceRole
	imageRole
	// imagesRole is that of a key such as images, whose members are images whatever their keys are.
	imagesRole
	labelsRole
	// settingRole is that of a key such as storageClass, whose value nobody keeps secret.
	settingRole
)

// Keys are compared in lower case and without separators. Regular expressions would take a healthy run too long.
var (
	secretWords = strings.Fields(`password passwd passphrase token secret apikey privatekey accesskey credential`)
	// These endings do not hide a field in a diff, where too many harmless ones would match.
	secretEndings = strings.Fields(`pass pwd pw dsn salt cookie jwt authorization connectionstring
		licencekey licensekey encryptionkey signingkey masterkey sshkey tlskey authkey appkey`)
	// With one of these endings, a key with a secret word says where the secret is, or how it is used.
	referenceEndings = strings.Fields(`name namespace ref refs file path seconds pullsecret pullsecrets passwordkey`)
	referenceKeys    = strings.Fields(`valuefrom secretkeys serviceaccounttoken automountserviceaccounttoken`)
	privateKeys      = strings.Fields(`args command extraargs values valuescontent valuesobject
		env extraenv envvars httpheaders patch kubectlkubernetesio/lastappliedconfiguration`)
	imageEndings   = strings.Fields(`image tag repository registry digest version`)
	imagesEndings  = strings.Fields(`images versions`)
	labelsEndings  = strings.Fields(`labels selector matchexpressions`)
	settingEndings = strings.Fields(`name names namespace namespaces override host hosts domain path paths dir class
		type kind mode modes policy strategy port ports protocol size storage memory cpu replicas count region zone
		level environment architecture provider driver engine backend schedule timeout interval`)
)

var separators = strings.NewReplacer("_", "", "-", "", ".", "")

func plainKey(key string) string { return separators.Replace(strings.ToLower(key)) }

func hasSecretWord(plain string) bool {
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(plain, word) })
}

func endsInAny(plain string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(plain, ending) })
}

func roleOf(key string) role {
	plain := plainKey(key)
	switch {
	case slices.Contains(referenceKeys, plain), strings.HasPrefix(plain, "existingsecret"),
		hasSecretWord(plain) && endsInAny(plain, referenceEndings):
		return referenceRole
	case hasSecretWord(plain), endsInAny(plain, secretEndings), plain == "pin":
		return secretRole
	case slices.Contains(privateKeys, plain):
		return privateRole
	case endsInAny(plain, imageEndings):
		return imageRole
	case endsInAny(plain, imagesEndings):
		return imagesRole
	case endsInAny(plain, labelsEndings):
		return labelsRole
	case endsInAny(plain, settingEndings):
		return settingRole
	default:
		return noRole
	}
}
