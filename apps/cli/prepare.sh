#!/bin/sh
# npm runs this when it installs the repository from git. Under pnpm, the workspace is being worked on instead.
set -eu
case "${npm_config_user_agent:-}" in pnpm/*) exit 0 ;; esac
rm -rf node_modules
# Settings of the npm that called us, such as --global or --omit=dev, are not meant for the build.
unset npm_config_global npm_config_prefix npm_config_omit npm_config_package npm_config_call NODE_ENV
./dev install --frozen-lockfile
./dev --filter @kubeloom/cli bundle
