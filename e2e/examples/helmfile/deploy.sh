#!/bin/sh
set -eu

# Consent for one release. The others block, and say what they need.
export UNSNAG_ALLOW=shop/web:recreate
helmfile apply
