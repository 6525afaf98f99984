#!/usr/bin/env bash
# build.sh BUILD-DEPENDENCY...: makes the Debian packages in build-package/, from a copy of the tree.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly output=build-package
readonly copy=$output/tocsin

# What git would commit; in a tree that has no repository, all but what has been built.
list_sources() {
    if git ls-files --error-unmatch meson.build >/dev/null 2>&1; then
        git ls-files -z --cached --others --exclude-standard
    else
        find . -path './build*' -prune -o -path ./.git -prune -o -name __pycache__ -prune -o ! -type d -print0
    fi
}

# The source names no maintainer: it is whoever builds the package, else whoever made the last commit.
maintainer() {
    local name=${DEBFULLNAME:-$(git config user.name || git log -1 --format=%cn || id -un)}
    local address=${DEBEMAIL:-$(git config user.email || git log -1 --format=%ce || echo "$(id -un)@$(uname -n)")}
    echo "$name <$address>"
} 2>/dev/null

version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
changed_at=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
printf -v dependencies '%s, ' "$@"

rm -rf "$output"
mkdir -p "$copy"
list_sources | tar --create --null --ignore-failed-read --files-from=- | tar --extract --directory="$copy"
mv "$copy/packaging/debian" "$copy/debian"
for template in "$copy"/debian/*.in; do
    text=$(<"$template")
    text=${text//@MAINTAINER@/"$(maintainer)"}
    text=${text//@VERSION@/"$version"}
    text=${text//@DATE@/"$(date --utc --rfc-email --date="@$changed_at")"}
    echo "${text//@BUILD_DEPENDS@/"${dependencies%, }"}" >"${template%.in}"
    rm "$template"
done

(cd "$copy" && dpkg-buildpackage --build=binary --no-sign) >&2
rm -rf "$copy"
ls "$output"/*.deb
