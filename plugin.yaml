name: unsnag
version: 0.1.0
usage: Repair what would make a helm upgrade fail
description: Rehearses an upgrade against the API server and repairs what would make it fail. See "helm unsnag --help".
command: $HELM_PLUGIN_DIR/bin/unsnag
# A clone builds its binary. Release archives bring theirs, and end before this comment.
hooks:
  install: sh "$HELM_PLUGIN_DIR/plugins/build.sh"
  update: sh "$HELM_PLUGIN_DIR/plugins/build.sh"
