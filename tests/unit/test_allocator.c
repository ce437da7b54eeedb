/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "core/allocator.h"
#include "core/state.h"
#include "unit.h"

struct toy {
	struct allocator allocator;
	bool ready;
	int result;
	unsigned asked, constrained, forgotten;
};

static bool toy_ready(void *userdata, const struct owner *owner)
{
	struct toy *toy = userdata;

	(void)owner;
	toy->asked++;
	return toy->ready;
}

static int toy_constrain(void *userdata, const struct owner *owner, struct plan *plan,
			 struct candidates *candidates, struct error *error)
{
	struct toy *toy = userdata;

	(void)owner, (void)plan, (void)candidates, (void)error;
	toy->constrained++;
	return toy->result;
}

static void toy_forget(void *userdata, const struct owner *owner)
{
	(void)owner;
	((struct toy *)userdata)->forgotten++;
}

static const char *toy_path(const struct config *config)
{
	return config->kubelet_dir;
}

static const struct source_type toy_source = { .name = "toy", .path = toy_path };
static const struct owner owner;

static void add(struct core *core, struct toy *toy, const char *peer)
{
	*toy = (struct toy){ .allocator = { .source = &toy_source,
					    .peer = peer,
					    .ready = toy_ready,
					    .constrain = toy_constrain,
					    .forget = toy_forget,
					    .userdata = toy } };
	allocator_add(core, &toy->allocator);
}

static void test_a_workload_waits_for_all_allocators_at_once(void **state)
{
	struct core core = { 0 };
	struct toy a, b;

	(void)state;
	assert_null(allocators_awaited(&core, &owner));
	add(&core, &a, "a");
	add(&core, &b, "b");
	assert_non_null(allocators_awaited(&core, &owner));
	assert_true(a.asked == 1 && b.asked == 1);
	a.ready = true;
	assert_string_equal(allocators_awaited(&core, &owner), "b");
	b.ready = true;
	assert_null(allocators_awaited(&core, &owner));
	allocators_forget(&core, &owner);
	assert_true(a.forgotten == 1 && b.forgotten == 1);
}

static void test_either_allocator_can_refuse(void **state)
{
	struct core core = { 0 };
	struct toy a, b;

	(void)state;
	add(&core, &a, "a");
	add(&core, &b, "b");
	assert_int_equal(allocators_constrain(&core, &owner, NULL, NULL, NULL), 0);
	assert_true(a.constrained == 1 && b.constrained == 1);
	a.result = -EPERM;
	assert_int_equal(allocators_constrain(&core, &owner, NULL, NULL, NULL), -EPERM);
	a.result = 0;
	b.result = -ENOSPC;
	assert_int_equal(allocators_constrain(&core, &owner, NULL, NULL, NULL), -ENOSPC);
}

static void test_one_that_has_stopped_refuses_unless_it_is_replaced_or_turned_off(void **state)
{
	struct config config = { .kubelet_dir = "/k" };
	struct core core = { .config = &config };
	struct toy old, new;
	struct error error;

	(void)state;
	add(&core, &old, "old");
	add(&core, &new, "new");
	allocator_remove(&core, &old.allocator);
	assert_int_equal(allocators_constrain(&core, &owner, NULL, NULL, &error), 0);
	assert_true(old.constrained == 0 && new.constrained == 1);
	allocator_remove(&core, &new.allocator);
	assert_int_equal(allocators_constrain(&core, &owner, NULL, NULL, &error), -ESHUTDOWN);
	assert_contains(error.message, "sources.toy has stopped");
	config.kubelet_dir = NULL;
	assert_int_equal(allocators_constrain(&core, &owner, NULL, NULL, &error), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_workload_waits_for_all_allocators_at_once),
		cmocka_unit_test(test_either_allocator_can_refuse),
		cmocka_unit_test(
			test_one_that_has_stopped_refuses_unless_it_is_replaced_or_turned_off),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
