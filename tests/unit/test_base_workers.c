/* SPDX-License-Identifier: Apache-2.0 */
#include <pthread.h>
#include <semaphore.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "base/workers.h"
#include "unit.h"

/* More than there can be threads. */
#define JOB_COUNT 200
#define HANG_SECONDS 60

struct probe {
	struct job job;
	struct rig *rig;
	pthread_t ran_on;
	pthread_t done_on;
	unsigned runs;
	unsigned dones;
};

struct rig {
	struct loop *loop;
	struct workers *workers;
	sem_t gate;
	struct probe probes[JOB_COUNT + 1];
};

static int make_rig(void **state)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	*state = rig;
	alarm(HANG_SECONDS);
	if (!rig || sem_init(&rig->gate, 0, 0) < 0 || loop_new(&rig->loop) < 0)
		return -1;
	return workers_new(rig->loop, &rig->workers);
}

static int free_rig(void **state)
{
	struct rig *rig = *state;

	workers_free(&rig->workers);
	loop_free(&rig->loop);
	free(rig);
	return 0;
}

static void run(struct job *job)
{
	struct probe *probe = (struct probe *)job;

	probe->ran_on = pthread_self();
	probe->runs++;
}

static void run_after_gate(struct job *job)
{
	struct probe *probe = (struct probe *)job;

	sem_wait(&probe->rig->gate);
	sem_post(&probe->rig->gate);
	run(job);
}

static void done(struct job *job)
{
	struct probe *probe = (struct probe *)job;

	probe->done_on = pthread_self();
	probe->dones++;
	if (workers_are_idle(probe->rig->workers))
		loop_exit(probe->rig->loop);
}

static void done_opening_gate(struct job *job)
{
	sem_post(&((struct probe *)job)->rig->gate);
	done(job);
}

static void done_submitting_again(struct job *job)
{
	struct probe *probe = (struct probe *)job;

	if (probe->runs < JOB_COUNT)
		workers_submit(probe->rig->workers, job);
	done(job);
}

static void submit(struct rig *rig, size_t index, struct job job)
{
	rig->probes[index] = (struct probe){ .job = job, .rig = rig };
	workers_submit(rig->workers, &rig->probes[index].job);
}

static void test_each_job_runs_once_on_a_worker_and_ends_on_the_loop(void **state)
{
	struct rig *rig = *state;

	assert_true(workers_are_idle(rig->workers));
	for (size_t i = 0; i < JOB_COUNT; i++)
		submit(rig, i, (struct job){ .run = run, .done = done });
	assert_false(workers_are_idle(rig->workers));
	assert_int_equal(loop_run(rig->loop), 0);
	for (size_t i = 0; i < JOB_COUNT; i++) {
		assert_int_equal(rig->probes[i].runs, 1);
		assert_int_equal(rig->probes[i].dones, 1);
		assert_false(pthread_equal(rig->probes[i].ran_on, pthread_self()));
		assert_true(pthread_equal(rig->probes[i].done_on, pthread_self()));
	}
}

static void test_a_stuck_job_does_not_hold_up_the_next(void **state)
{
	struct rig *rig = *state;

	submit(rig, 0, (struct job){ .run = run_after_gate, .done = done });
	submit(rig, 1, (struct job){ .run = run, .done = done_opening_gate });
	assert_int_equal(loop_run(rig->loop), 0);
	assert_int_equal(rig->probes[0].dones, 1);
}

static void test_an_urgent_job_runs_while_every_thread_is_stuck(void **state)
{
	struct rig *rig = *state;

	for (size_t i = 0; i < JOB_COUNT; i++)
		submit(rig, i, (struct job){ .run = run_after_gate, .done = done });
	submit(rig, JOB_COUNT,
	       (struct job){ .run = run, .done = done_opening_gate, .urgent = true });
	assert_int_equal(loop_run(rig->loop), 0);
	for (size_t i = 0; i <= JOB_COUNT; i++)
		assert_int_equal(rig->probes[i].dones, 1);
}

static void test_a_job_can_be_submitted_again_from_its_end(void **state)
{
	struct rig *rig = *state;

	submit(rig, 0, (struct job){ .run = run, .done = done_submitting_again });
	assert_int_equal(loop_run(rig->loop), 0);
	assert_int_equal(rig->probes[0].dones, JOB_COUNT);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_rig, free_rig)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_each_job_runs_once_on_a_worker_and_ends_on_the_loop),
		TEST(test_a_stuck_job_does_not_hold_up_the_next),
		TEST(test_an_urgent_job_runs_while_every_thread_is_stuck),
		TEST(test_a_job_can_be_submitted_again_from_its_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
