/* SPDX-License-Identifier: MIT */
/*
 * The protocol of common/ring.h for spin, with the C code's names. A statement is one access to
 * shared memory, so an interrupt or the reader can come between any two.
 *
 * A record takes one cell and holds its own position. Memory is sequentially consistent and
 * positions do not wrap: barriers and wrap-around are outside this model.
 *
 *	-DOVERWRITES=1	a flight recorder
 *	-DEVENTS=221	a digit for each level of nesting, the task first: its events
 *	-DWITHOUT=STEP	leaves a step out, which must make the check fail
 */
#define SUBBUF 3
#define SIZE 6
#define TORN 255

#define OWNER_TEST 1	 /* only the outermost writer publishes */
#define COMPARE 2	 /* head moves by compare-and-swap */
#define ROOM_TEST 3	 /* may_open() */
#define HEAD_RECHECK 4	 /* the owner looks for nested writers after it commits */
#define OWNER_RECHECK 5	 /* and whether one of them has become the owner */
#define COLLECT 6	 /* nested writers' events are added up */
#define FORGET 7	 /* the caches are forgotten after nested writers */
#define COUNTER_REREAD 8 /* the counter is read inside the retry loop */
#define LAP_TEST 9	 /* a reader looks at head after its copy */
#define WITH(step) (WITHOUT != step)

#define QUOTA(level) (level == 0 -> EVENTS / 100 : (level == 1 -> EVENTS / 10 % 10 : EVENTS % 10))
#define OFFSET(position) ((position) % SUBBUF)
#define START(position) ((position) - OFFSET(position))
#define SLOT(position) ((position) % SIZE / SUBBUF)

byte head, committed, released;
byte written, lost, sealed_written;
byte cell[SIZE];
byte size[SIZE / SUBBUF], events[SIZE / SUBBUF], nested[SIZE / SUBBUF];
byte end_of_packet, task; /* the owner's caches; task 0 is none */

/* Not in the C code. */
byte running;  /* a bit for each level that is inside an event */
byte finished; /* levels */
byte clock;    /* the counter, which ticks at each reservation */
byte context;  /* the task that a reader takes the next record to be of */

inline move_head(from, to)
{
	moved = head == from || !WITH(COMPARE);
	head = (moved -> to : head)
}

inline advance(to)
{
	committed = to;
	if
	:: head == to || !WITH(HEAD_RECHECK) -> owner = false
	:: else
	fi;
	owner = owner && (committed == to || !WITH(OWNER_RECHECK))
}

inline collect_nested()
{
	atomic {
		count = (WITH(COLLECT) -> nested[SLOT(position)] : 0);
		nested[SLOT(position)] = 0
	}
	count = count + written;
	d_step { written = count; count = 0 }
}

inline publish()
{
	position = START(committed);
	do
	:: owner ->
		next = head;
		do
		:: position < START(next) ->
			collect_nested();
			events[SLOT(position)] = written - sealed_written;
			d_step { sealed_written = written; position = position + SUBBUF }
		:: else -> break
		od;
		collect_nested();
		task = (WITH(FORGET) -> 0 : task);
		advance(next)
	:: else -> break
	od
}

active [3] proctype writer() provided (running >> (_pid + 1) == 0)
{
	byte done, start, next, now, position, count;
	bool owner, moved, sets_context;

again:
	atomic {
		if
		:: done == QUOTA(_pid) -> finished++; goto leave
		:: else -> running = running | 1 << _pid
		fi
	}

	/* rubato_ring_reserve_fast() */
	start = committed;
	now = clock;
	if
	:: start + 1 < end_of_packet ->
		if
		:: task == _pid + 1 ->
			atomic {
				move_head(start, start + 1);
				if
				:: moved -> owner = true; goto reserved
				:: else
				fi
			}
		:: else
		fi
	:: else
	fi;

retry:	/* rubato_ring_reserve_slow() */
	start = head;
	owner = start == committed || !WITH(OWNER_TEST);
	if
	:: OFFSET(start) == 0 && WITH(ROOM_TEST) &&
	   start - (OVERWRITES -> START(committed) : released) >= SIZE ->
		if
		:: start != head -> goto retry
		:: else -> lost++; goto iret
		fi
	:: else
	fi;
	now = (WITH(COUNTER_REREAD) -> clock : now);
	sets_context = !owner || OFFSET(start) == 0 || task != _pid + 1;
	if
	:: OFFSET(start) + 1 >= SUBBUF -> /* close_packet() */
		atomic { move_head(start, START(start) + SUBBUF) }
		if
		:: moved -> size[SLOT(start)] = OFFSET(start); publish()
		:: else
		fi;
		goto retry
	:: else
	fi;
	atomic {
		move_head(start, start + 1);
		if
		:: !moved -> goto retry
		:: else
		fi;
reserved:
		context = (sets_context -> _pid + 1 : context);
		assert(context == _pid + 1); /* the event goes to the right task */
		assert(now == clock);	     /* records are in counter order */
		clock++
	}

	d_step {
		cell[start % SIZE] = TORN;
		size[SLOT(start)] = (OFFSET(start) == 0 && head == start + 1 -> TORN : size[SLOT(start)])
	}
	if
	:: owner ->
		count = written;
		d_step { written = count + 1; count = 0 }
		end_of_packet = START(start) + SUBBUF;
		task = _pid + 1
	:: else -> nested[SLOT(start)]++
	fi;
	cell[start % SIZE] = start + 1;

	/* rubato_ring_commit() */
	if
	:: owner -> advance(start + 1); publish()
	:: else
	fi;

iret:
	atomic {
		running = running & ~(1 << _pid);
		done++;
		start = 0; next = 0; now = 0; position = 0;
		owner = false; moved = false; sets_context = false
	}
	goto again;
leave:
	skip
}

/* Reads one packet at a time: a sealed one, or the open one as far as it is committed. */
active proctype reader()
{
	byte packet, limit, at;
	bool whole, bad;

end:	do
	:: d_step {
		committed > packet ->
		whole = committed >= packet + SUBBUF;
		limit = (whole -> SUBBUF - 1 : committed - packet)
	   }
		bad = whole && (size[SLOT(packet)] != limit || events[SLOT(packet)] != limit);
		do
		:: d_step { at < limit -> bad = bad || cell[(packet + at) % SIZE] != packet + at + 1; at++ }
		:: else -> break
		od;
		atomic {
			assert(!bad || (OVERWRITES && WITH(LAP_TEST) && head > packet + SIZE));
			packet = (whole -> packet + SUBBUF : packet);
			released = (OVERWRITES -> 0 : packet);
			at = 0; limit = 0; whole = false; bad = false
		}
	od
}

/* When the CPU is quiet, everything is published and every event is accounted for. */
active proctype accountant()
{
	atomic {
		finished == 3 ->
		assert(committed == head);
		assert(written + lost == QUOTA(0) + QUOTA(1) + QUOTA(2))
	}
}
