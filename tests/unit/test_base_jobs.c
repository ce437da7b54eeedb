/* SPDX-License-Identifier: Apache-2.0 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/jobs.h"
#include "base/loop.h"
#include "unit.h"

#define JOB_COUNT 200
#define LIMIT 3
#define HANG_SECONDS 60

struct rig {
	struct loop *loop;
	struct jobs *jobs;
	pthread_t loop_thread;
	sem_t gate;
	atomic_uint runs;
	unsigned dones;
	unsigned clears;
	unsigned restarts;
	int last_result;
	struct error last_error;
};

struct work {
	struct rig *rig;
	bool waits_at_gate;
	bool opens_gate;
	bool ran_on_loop;
};

static const struct job_type limited;

static int run(void *data, struct error *error)
{
	struct work *work = data;

	if (work->waits_at_gate) {
		sem_wait(&work->rig->gate);
		sem_post(&work->rig->gate);
	}
	work->ran_on_loop = pthread_equal(pthread_self(), work->rig->loop_thread);
	work->rig->runs++;
	return error_set(error, -EIO, "ran");
}

static void done(void *data, int result, struct error *error)
{
	struct work *work = data;
	struct rig *rig = work->rig;

	assert_false(work->ran_on_loop);
	assert_true(pthread_equal(pthread_self(), rig->loop_thread));
	rig->dones++;
	rig->last_result = result;
	rig->last_error = *error;
	if (work->opens_gate)
		sem_post(&rig->gate);
	if (rig->restarts > 0 && rig->restarts--)
		job_start(rig->jobs, &limited, NULL, &(struct work){ .rig = rig });
}

static void clear(void *data)
{
	((struct work *)data)->rig->clears++;
}

static const struct job_type limited = { sizeof(struct work), LIMIT, run, done, clear };
static const struct job_type other = { sizeof(struct work), LIMIT, run, done, clear };

static void stop_when_idle(void *userdata)
{
	struct rig *rig = userdata;

	if (jobs_are_idle(rig->jobs))
		loop_exit(rig->loop);
}

static int make_rig(void **state)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	*state = rig;
	alarm(HANG_SECONDS);
	if (!rig || sem_init(&rig->gate, 0, 0) < 0 || loop_new(&rig->loop) < 0)
		return -1;
	rig->loop_thread = pthread_self();
	return jobs_new(rig->loop, stop_when_idle, rig, &rig->jobs);
}

static int free_rig(void **state)
{
	struct rig *rig = *state;

	jobs_free(&rig->jobs);
	loop_free(&rig->loop);
	free(rig);
	return 0;
}

static void *start_stuck(struct rig *rig, const char *key)
{
	return job_start(rig->jobs, &limited, key,
			 &(struct work){ .rig = rig, .waits_at_gate = true });
}

static void test_each_job_runs_once_on_a_worker_and_ends_on_the_loop(void **state)
{
	struct rig *rig = *state;

	assert_true(jobs_are_idle(rig->jobs));
	for (size_t i = 0; i < JOB_COUNT; i++)
		assert_non_null(job_start(rig->jobs, &limited, NULL, &(struct work){ .rig = rig }));
	assert_int_equal(jobs_count(rig->jobs, &limited), JOB_COUNT);
	assert_int_equal(loop_run(rig->loop), 0);
	assert_int_equal(rig->runs, JOB_COUNT);
	assert_int_equal(rig->dones, JOB_COUNT);
	assert_int_equal(rig->clears, JOB_COUNT);
	assert_int_equal(rig->last_result, -EIO);
	assert_string_equal(rig->last_error.message, "ran");
}

static void pass_stuck_jobs(struct rig *rig, unsigned count, const struct job_type *type,
			    const char *key)
{
	for (size_t i = 0; i < count; i++)
		start_stuck(rig, "a");
	job_start(rig->jobs, type, key, &(struct work){ .rig = rig, .opens_gate = true });
	assert_int_equal(loop_run(rig->loop), 0);
	assert_int_equal(rig->dones, count + 1);
}

static void test_a_stuck_job_does_not_hold_up_the_next(void **state)
{
	pass_stuck_jobs(*state, LIMIT - 1, &limited, "a");
}

static void test_a_full_lane_holds_up_no_other_type(void **state)
{
	pass_stuck_jobs(*state, JOB_COUNT, &other, "a");
}

static void test_a_full_lane_holds_up_no_other_key(void **state)
{
	pass_stuck_jobs(*state, JOB_COUNT, &limited, "b");
}

static void test_only_a_job_past_the_limit_can_be_skipped(void **state)
{
	struct rig *rig = *state;

	for (size_t i = 0; i < LIMIT; i++) {
		assert_true(jobs_have_room(rig->jobs, &limited));
		assert_false(job_skip(start_stuck(rig, NULL), -ECANCELED, "skipped"));
	}
	assert_false(jobs_have_room(rig->jobs, &limited));
	assert_true(job_skip(start_stuck(rig, NULL), -ECANCELED, "skipped"));
	assert_int_equal(rig->last_result, -ECANCELED);
	assert_string_equal(rig->last_error.message, "skipped");
	sem_post(&rig->gate);
	assert_int_equal(loop_run(rig->loop), 0);
	assert_int_equal(rig->runs, LIMIT);
	assert_int_equal(rig->clears, LIMIT + 1);
}

static void test_a_job_can_be_started_from_the_end_of_another(void **state)
{
	struct rig *rig = *state;

	rig->restarts = JOB_COUNT;
	job_start(rig->jobs, &limited, NULL, &(struct work){ .rig = rig });
	assert_int_equal(loop_run(rig->loop), 0);
	assert_int_equal(rig->dones, JOB_COUNT + 1);
}

static void test_without_a_loop_jobs_wait_to_be_ended_by_hand(void **state)
{
	struct rig *rig = *state;
	const struct job_type *type;
	void *first;

	jobs_free(&rig->jobs);
	assert_int_equal(jobs_new(NULL, NULL, NULL, &rig->jobs), 0);
	first = start_stuck(rig, NULL);
	start_stuck(rig, NULL);
	assert_ptr_equal(jobs_peek(rig->jobs, &type), first);
	assert_ptr_equal(type, &limited);
	assert_true(job_skip(first, 0, ""));
	jobs_free(&rig->jobs);
	assert_int_equal(rig->runs, 0);
	assert_int_equal(rig->dones, 1);
	assert_int_equal(rig->clears, 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_rig, free_rig)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_each_job_runs_once_on_a_worker_and_ends_on_the_loop),
		TEST(test_a_stuck_job_does_not_hold_up_the_next),
		TEST(test_a_full_lane_holds_up_no_other_type),
		TEST(test_a_full_lane_holds_up_no_other_key),
		TEST(test_only_a_job_past_the_limit_can_be_skipped),
		TEST(test_a_job_can_be_started_from_the_end_of_another),
		TEST(test_without_a_loop_jobs_wait_to_be_ended_by_hand),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
