// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The ring's readers, on any CPU. ring.h has the design; a host includes this file. */
#include "common/ring_position.h"

/* The packet that starts at `tail`, given that `sealed` is the last before `committed`. */
static u64 packet_at(const struct rubato_ring *ring, u32 tail, u32 committed, u64 sealed)
{
	u32 kept = (s32)(committed - tail) > 0 ? whole_subbufs(ring, (s32)(committed - tail)) : 0;

	return sealed > kept ? sealed - kept + 1 : 1;
}

void rubato_ring_view(const struct rubato_ring *ring, struct rubato_ring_view *view)
{
	const struct rubato_ring_state *state = &ring->state;
	u32 committed, head, released, lap;
	u64 sealed;

	/* The caller's copy comes before our look at head. Pairs with move_head(). */
	smp_rmb();
	do {
		sealed = READ_ONCE(state->sealed);
		smp_rmb();
		/* Pairs with rubato_ring_advance(). */
		committed = smp_load_acquire(&state->committed);
		head = READ_ONCE(state->head);
		released = READ_ONCE(state->released);
		smp_rmb();
		/* Positions are only comparable if the writer has not run far meanwhile. */
	} while (sealed != READ_ONCE(state->sealed));

	/* The owner may be between sealing and publishing: committed decides. */
	view->sealed = sealed + whole_subbufs(ring, (s32)(committed - sealed * state->subbuf_size));
	view->open_size = subbuf_offset(ring, committed);

	lap = subbuf_start(ring, head + state->subbuf_size - 1) - state->size;
	view->intact = packet_at(ring, lap, committed, view->sealed);
	view->oldest = state->overwrites ? view->intact :
					   packet_at(ring, released, committed, view->sealed);
}

int rubato_ring_release(struct rubato_ring *ring, u64 sequence)
{
	struct rubato_ring_view view;

	rubato_ring_view(ring, &view);
	if (sequence < view.oldest - 1 || sequence > view.sealed)
		return -ERANGE;
	/* Pairs with may_open(). */
	smp_store_release(&ring->state.released, (u32)sequence * ring->state.subbuf_size);
	return 0;
}

void rubato_ring_pin(struct rubato_ring *ring, u32 keep)
{
	u32 open = subbuf_start(ring, READ_ONCE(ring->state.committed));

	WRITE_ONCE(ring->state.released, open - keep * ring->state.subbuf_size);
	/* Pairs with may_open(). */
	smp_store_release(&ring->pinned, true);
}

void rubato_ring_unpin(struct rubato_ring *ring)
{
	WRITE_ONCE(ring->pinned, false);
}
