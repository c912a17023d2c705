// SPDX-License-Identifier: GPL-2.0-only
/*
 * A graphics card with nothing behind it but timers: a display at 60 Hz, and one ring under the
 * kernel's GPU scheduler. An ioctl on /proc/test_gpu submits a job of so many microseconds. With the
 * number 1 it waits for the job; with 0 it returns a descriptor of the job's fence.
 */
#include <drm/drm_crtc.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_fourcc.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_managed.h>
#include <drm/drm_vblank.h>
#include <drm/gpu_scheduler.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sync_file.h>

#define REFRESH_NS (NSEC_PER_SEC / 60)

#ifdef HAVE_drm_client_id
#define JOB_DETAILS 1, NULL, 0
#else
#define JOB_DETAILS NULL
#endif

static struct device *parent;

static void set_up_timer(struct hrtimer *timer, enum hrtimer_restart (*expire)(struct hrtimer *))
{
#ifdef HAVE_hrtimer_setup
	hrtimer_setup(timer, expire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	timer->function = expire;
#endif
}

/* The ring */

struct job {
	struct drm_sched_job base;
	struct dma_fence *done;
	struct hrtimer timer;
	unsigned long us;
};

static struct drm_gpu_scheduler scheduler;
static struct drm_sched_entity entity;
static DEFINE_MUTEX(submitting);
static DEFINE_SPINLOCK(fence_lock);
static u64 fence_context, fence_count;
static ktime_t busy_until;

static const char *driver_name(struct dma_fence *fence)
{
	return "test_gpu";
}

static const char *timeline_name(struct dma_fence *fence)
{
	return "gfx";
}

static const struct dma_fence_ops fence_ops = { .get_driver_name = driver_name,
						.get_timeline_name = timeline_name };

static enum hrtimer_restart end_job(struct hrtimer *timer)
{
	dma_fence_signal(container_of(timer, struct job, timer)->done);
	return HRTIMER_NORESTART;
}

static struct dma_fence *run_job(struct drm_sched_job *base)
{
	struct job *job = container_of(base, struct job, base);

	busy_until = ktime_add_us(max(busy_until, ktime_get()), job->us);
	dma_fence_init(job->done, &fence_ops, &fence_lock, fence_context, ++fence_count);
	hrtimer_start(&job->timer, busy_until, HRTIMER_MODE_ABS);
	return dma_fence_get(job->done);
}

static void free_job(struct drm_sched_job *base)
{
	struct job *job = container_of(base, struct job, base);

	hrtimer_cancel(&job->timer);
	drm_sched_job_cleanup(base);
	dma_fence_put(job->done);
	kfree(job);
}

static const struct drm_sched_backend_ops ring_ops = { .run_job = run_job, .free_job = free_job };

static struct dma_fence *submit(unsigned long us)
{
	struct job *job = kzalloc(sizeof(*job), GFP_KERNEL | __GFP_NOFAIL);
	struct dma_fence *finished;

	if (drm_sched_job_init(&job->base, &entity, JOB_DETAILS)) {
		kfree(job);
		return NULL;
	}
	job->done = kzalloc(sizeof(*job->done), GFP_KERNEL | __GFP_NOFAIL);
	job->us = us;
	set_up_timer(&job->timer, end_job);
	mutex_lock(&submitting);
	drm_sched_job_arm(&job->base);
	finished = dma_fence_get(&job->base.s_fence->finished);
	drm_sched_entity_push_job(&job->base);
	mutex_unlock(&submitting);
	return finished;
}

static long describe(struct dma_fence *fence)
{
	struct sync_file *file = sync_file_create(fence);
	int fd = file ? get_unused_fd_flags(O_CLOEXEC) : -ENOMEM;

	if (fd >= 0)
		fd_install(fd, file->file);
	else if (file)
		fput(file->file);
	return fd;
}

static long draw(struct file *file, unsigned int command, unsigned long us)
{
	struct dma_fence *fence = submit(us);
	long ret;

	if (!fence)
		return -ENOMEM;
	ret = _IOC_NR(command) ? dma_fence_wait(fence, true) : describe(fence);
	dma_fence_put(fence);
	return ret;
}

static const struct proc_ops draw_ops = { .proc_ioctl = draw };

static int start_ring(void)
{
	const struct drm_sched_init_args arguments = { .ops = &ring_ops,
#ifdef HAVE_num_rqs
						       .num_rqs = DRM_SCHED_PRIORITY_COUNT,
#endif
						       .credit_limit = 2,
						       .timeout = MAX_SCHEDULE_TIMEOUT,
						       .name = "gfx",
						       .dev = parent };
	static struct drm_gpu_scheduler *schedulers[] = { &scheduler };

	fence_context = dma_fence_context_alloc(1);
	return drm_sched_init(&scheduler, &arguments) ?:
		       drm_sched_entity_init(&entity, DRM_SCHED_PRIORITY_NORMAL, schedulers, 1,
					     NULL);
}

/* The display */

static struct drm_device *card;
static struct drm_plane plane;
static struct drm_crtc crtc;
static struct hrtimer beam;

static enum hrtimer_restart blank(struct hrtimer *timer)
{
	drm_crtc_handle_vblank(&crtc);
	hrtimer_forward_now(timer, REFRESH_NS);
	return HRTIMER_RESTART;
}

static int enable_vblank(struct drm_crtc *unused)
{
	return 0;
}

static void disable_vblank(struct drm_crtc *unused)
{
}

static const struct drm_plane_funcs plane_ops = { .destroy = drm_plane_cleanup };
static const struct drm_crtc_funcs crtc_ops = { .destroy = drm_crtc_cleanup,
						.enable_vblank = enable_vblank,
						.disable_vblank = disable_vblank };
static const struct file_operations card_ops = { .owner = THIS_MODULE,
						 .open = drm_open,
						 .release = drm_release,
						 .unlocked_ioctl = drm_ioctl,
						 .read = drm_read,
#ifdef FOP_UNSIGNED_OFFSET
						 .fop_flags = FOP_UNSIGNED_OFFSET
#endif
};
static const struct drm_driver driver = {
	.driver_features = DRIVER_MODESET, .fops = &card_ops, .name = "test_gpu", .desc = "Timers"
};

static int start_display(void)
{
	static const u32 format = DRM_FORMAT_XRGB8888;

	card = drm_dev_alloc(&driver, parent);
	if (IS_ERR(card))
		return PTR_ERR(card);
	return drmm_mode_config_init(card) ?:
		       drm_universal_plane_init(card, &plane, 1, &plane_ops, &format, 1, NULL, DRM_PLANE_TYPE_PRIMARY, NULL) ?:
		       drm_crtc_init_with_planes(card, &crtc, &plane, NULL, &crtc_ops, NULL) ?:
		       drm_vblank_init(card, 1)						     ?:
		       drm_dev_register(card, 0);
}

/* It has no exit, since a fence may outlive it: the test gives up its guest. */
static int __init test_gpu_init(void)
{
	int error;

	parent = root_device_register("test_gpu");
	error = PTR_ERR_OR_ZERO(parent) ?: start_ring() ?: start_display();
	if (WARN_ON(error))
		return 0;
	set_up_timer(&beam, blank);
	hrtimer_start(&beam, ktime_get(), HRTIMER_MODE_ABS);
	proc_create("test_gpu", 0666, NULL, &draw_ops);
	return 0;
}

module_init(test_gpu_init);
MODULE_DESCRIPTION("A GPU and a display for Rubato's tests");
MODULE_LICENSE("GPL");
