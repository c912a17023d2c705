// SPDX-License-Identifier: GPL-2.0-only
/* The descriptor through which user space maps, polls and releases one ring. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "common/bridge.h"
#include "kmod/core/request.h"
#include "kmod/core/ring.h"
#include "kmod/core/ring_file.h"

struct ring_file {
	struct rubato_cpu_ring *ring;
	struct file *owner;
};

/* On a CPU with aliasing caches, lets user space's mapping see what ours has stored. */
static void flush_for_user(struct rubato_cpu_ring *ring)
{
	flush_kernel_vmap_range(ring->pages.address, ring->ring.state.size);
}

static int status(void *context, void *request)
{
	struct rubato_ring_status *status = request;
	struct rubato_cpu_ring *ring = context;
	struct rubato_ring_view view;

	rubato_ring_view(&ring->ring, &view);
	flush_for_user(ring);
	status->intact = view.intact;
	status->oldest = view.oldest;
	status->sealed = view.sealed;
	status->open_size = view.open_size;
	status->written = rubato_read_u64(&ring->ring.state.written);
	status->lost = rubato_read_u64(&ring->ring.state.lost);
	status->cursor = ring->cursor;
	return 0;
}

static int release(void *context, void *request)
{
	const struct rubato_ring_release *release = request;
	struct rubato_cpu_ring *ring = context;
	int error;

	if (ring->ring.state.overwrites)
		return -EOPNOTSUPP;
	error = rubato_ring_release(&ring->ring, release->sequence);
	if (error)
		return error;
	ring->cursor = release->cursor;
	WRITE_ONCE(ring->wake_at, release->wake_at ?: release->sequence + 1);
	/* Another thread may be waiting for the old value. */
	if (wq_has_sleeper(&ring->readers) && rubato_cpu_ring_ready(ring))
		wake_up_interruptible_poll(&ring->readers, EPOLLIN | EPOLLRDNORM);
	return 0;
}

static int cut(void *ring, void *request)
{
	struct rubato_ring_cut *cut = request;
	int error = rubato_cpu_ring_cut(ring, cut->request.flags & RUBATO_CUT_CLOSE, cut);

	flush_for_user(ring);
	return error;
}

static int count_lost(void *ring, void *request)
{
	return rubato_cpu_ring_count_lost(ring, ((struct rubato_count_lost *)request)->count);
}

static const struct rubato_request_type requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_RING_STATUS, rubato_ring_status, status, .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_RING_RELEASE, rubato_ring_release, release),
	RUBATO_REQUEST(RUBATO_IOC_RING_CUT, rubato_ring_cut, cut, .flags = RUBATO_CUT_CLOSE,
		       .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_RING_COUNT_LOST, rubato_count_lost, count_lost),
	{}
};

static struct rubato_cpu_ring *ring_of(const struct file *file)
{
	return ((const struct ring_file *)file->private_data)->ring;
}

static long ring_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	struct rubato_cpu_ring *ring = ring_of(file);
	long result;

	if (mutex_lock_killable(&ring->lock))
		return -EINTR;
	result = rubato_request_serve(rubato_request_find(requests, command), ring, address);
	mutex_unlock(&ring->lock);
	return result;
}

static __poll_t ring_poll(struct file *file, poll_table *wait)
{
	struct rubato_cpu_ring *ring = ring_of(file);

	poll_wait(file, &ring->readers, wait);
	/* We are on the queue before we look. Pairs with wq_has_sleeper() in wake_reader(). */
	smp_mb();
	return rubato_cpu_ring_ready(ring) ? EPOLLIN | EPOLLRDNORM : 0;
}

/* The file is read-only, so a shared mapping can never be made writable. */
static int ring_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct rubato_pages *pages = &ring_of(file)->pages;

	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff || vma_pages(vma) != pages->count)
		return -EINVAL;
	if (!pages->pages)
		return remap_pfn_range(vma, vma->vm_start, pages->first_frame,
				       pages->count * PAGE_SIZE, vma->vm_page_prot);
	return vm_map_pages(vma, pages->pages, pages->count);
}

static int ring_close(struct inode *inode, struct file *file)
{
	struct ring_file *open = file->private_data;

	fput(open->owner);
	kfree(open);
	return 0;
}

static const struct file_operations ring_operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = ring_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.poll = ring_poll,
	.mmap = ring_mmap,
	.release = ring_close,
};

int rubato_ring_file_open(struct file *owner, struct rubato_cpu_ring *ring)
{
	struct ring_file *open = kmalloc(sizeof(*open), GFP_KERNEL);
	int fd;

	if (!open)
		return -ENOMEM;
	open->ring = ring;
	open->owner = get_file(owner);
	fd = anon_inode_getfd("[rubato-ring]", &ring_operations, open, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		fput(owner);
		kfree(open);
	}
	return fd;
}
