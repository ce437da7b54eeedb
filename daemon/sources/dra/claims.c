/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/claims.h"

#include "base/array.h"
#include "base/text.h"
#include "core/core.h"

const struct api_resource api_claims = { "resource.k8s.io", "v1", "resourceclaims" };

static void prepared_free(struct prepared **prepared)
{
	if (!*prepared)
		return;
	api_call_free(&(*prepared)->call);
	claim_clear(&(*prepared)->claim);
	pointer_free(prepared);
}

static void drop(struct claims *claims, const struct prepared *prepared)
{
	for (size_t i = claims->count; i-- > 0;)
		if (claims->items[i] == prepared) {
			prepared_free(&claims->items[i]);
			ARRAY_REMOVE(claims->items, claims->count, i);
		}
}

static struct prepared *add_empty(struct claims *claims)
{
	CLEANUP(prepared_free) struct prepared *prepared = calloc(1, sizeof(*prepared));

	if (!prepared || ARRAY_APPEND(claims->items, claims->count, prepared) < 0)
		return NULL;
	return TAKE_PTR(prepared);
}

static void fill(struct claims *claims, struct prepared *prepared, struct claim *claim)
{
	api_call_free(&prepared->call);
	claim_clear(&prepared->claim);
	*prepared = (struct prepared){ .claim = *claim, .claims = claims };
	*claim = (struct claim){ 0 };
	TEXT_FORMAT(prepared->pod_title, "%s/%s", prepared->claim.namespace,
		    prepared->claim.pod_name);
}

static int take(void *userdata, struct claim *claim)
{
	struct prepared *prepared = add_empty(userdata);

	if (!prepared)
		return -ENOMEM;
	fill(userdata, prepared, claim);
	return 0;
}

int claims_load(struct claims *claims, struct error *error)
{
	return claim_files_load(view_paths(claims->core)->runtime_dir, take, claims, error);
}

void claims_close(struct claims *claims)
{
	while (claims->count > 0)
		prepared_free(&claims->items[--claims->count]);
	pointer_free(&claims->items);
}

struct prepared *claims_find(const struct claims *claims, const char *uid)
{
	for (size_t i = 0; i < claims->count; i++)
		if (text_equal(claims->items[i]->claim.uid, uid))
			return claims->items[i];
	return NULL;
}

static void announce(struct claims *claims)
{
	core_devices_freed(claims->core);
	core_schedule(claims->core);
	claims->changed(claims->userdata);
}

int claims_put(struct claims *claims, struct claim *claim, struct error *error)
{
	struct prepared *old = claims_find(claims, claim->uid);
	struct prepared *prepared = old ?: add_empty(claims);
	int r;

	if (!prepared)
		return error_no_memory(error);
	r = claim_file_save(view_paths(claims->core)->runtime_dir, claim, error);
	if (r < 0 && !old)
		drop(claims, prepared);
	if (r < 0)
		return r;
	fill(claims, prepared, claim);
	announce(claims);
	return 0;
}

int claims_remove(struct claims *claims, const char *uid, struct error *error)
{
	const struct prepared *prepared = claims_find(claims, uid);
	const int r =
		prepared ? claim_file_remove(view_paths(claims->core)->runtime_dir, uid, error) : 0;

	if (r < 0 || !prepared)
		return r;
	drop(claims, prepared);
	announce(claims);
	return 0;
}

/* A sandbox that is made again follows the old one. */
bool claims_find_workload(const struct claims *claims, const struct claim *claim,
			  struct workload_view *ret)
{
	struct workload_view view;
	bool found = false;

	for (size_t i = 0; view_next_workload(claims->core, &i, &view);)
		if (view.owner->pod_uid && text_equal(view.owner->pod_uid, claim->pod_uid)) {
			*ret = view;
			found = true;
		}
	return found;
}

int claims_settle(const struct claims *claims, const struct candidates *candidates,
		  struct ledger *ledger)
{
	for (size_t i = 0; i < claims->count; i++)
		if (ledger_add_claim(ledger, &claims->items[i]->claim) < 0)
			return -ENOMEM;
	return ledger_settle(ledger, candidates->items, candidates->count);
}
