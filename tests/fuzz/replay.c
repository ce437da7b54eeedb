/* SPDX-License-Identifier: Apache-2.0 */
/* Stands in for libFuzzer: gives a fuzz target each file that is named, once. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "fuzz.h"

static int replay_stream(FILE *stream)
{
	struct stat status;
	uint8_t *data;
	size_t size;

	if (fstat(fileno(stream), &status) < 0)
		return -errno;
	size = (size_t)status.st_size;

	/* With no byte to spare, so that a read past the end is caught. */
	data = malloc(size);
	if (!data)
		return -ENOMEM;
	if (fread(data, 1, size, stream) != size) {
		free(data);
		return -EIO;
	}

	LLVMFuzzerTestOneInput(data, size);
	free(data);
	return 0;
}

static int replay(const char *path)
{
	FILE *stream = fopen(path, "re");
	int r;

	if (!stream)
		return -errno;
	r = replay_stream(stream);
	fclose(stream);
	return r;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "No input. Usage: %s FILE...\n", argv[0]);
		return EXIT_FAILURE;
	}

	for (int i = 1; i < argc; i++) {
		int r;

		fprintf(stderr, "Replaying %s\n", argv[i]);
		r = replay(argv[i]);
		if (r < 0) {
			fprintf(stderr, "Cannot read %s: %s\n", argv[i], strerror(-r));
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}
