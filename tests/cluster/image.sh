# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2154
# Builds the DaemonSet's image from the checkout, with the real Containerfile.

image_dir=$checkout/build/image

build_image() {
	local recipes=$checkout/tests/cluster base

	"$checkout/scripts/need-packages" buildah
	base=$(cached "base-$(recipe_hash bootstrap ../../cluster/build-base)" \
		run_recipe "$recipes/build-base")
	mkdir -p "$image_dir"
	say "building the image"
	run_recipe "$recipes/build-image" "$base" "$cache_dir/layers" "$image_dir" </dev/null >&2
}
