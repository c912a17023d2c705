// SPDX-License-Identifier: GPL-2.0-only
/* What all ioctls have in common. */
#include <linux/uaccess.h>

#include "kmod/core/request.h"

union any_request {
	struct rubato_request head;
	struct rubato_ring_cut largest;
};

const struct rubato_request_type *rubato_request_find(const struct rubato_request_type *table,
						      unsigned int command)
{
	for (; table && table->serve; table++)
		if (table->command == command)
			return table;
	return NULL;
}

long rubato_request_serve(const struct rubato_request_type *type, void *context,
			  unsigned long address)
{
	struct rubato_request __user *user = (void __user *)address;
	union any_request request;
	int result;
	u32 size;

	if (!type || WARN_ON_ONCE(type->size > sizeof(request)))
		return -ENOTTY;

	if (get_user(size, &user->size))
		return -EFAULT;
	if (size < type->size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	result = copy_struct_from_user(&request, type->size, user, size);
	if (result)
		return result;
	if (request.head.flags & ~type->flags)
		return -EINVAL;

	/* Find out now that the answer cannot be given, rather than after acting. */
	if (type->answers && copy_to_user(user, &request, type->size))
		return -EFAULT;
	result = type->serve(context, &request);
	if (result >= 0 && type->answers && copy_to_user(user, &request, type->size))
		return -EFAULT;
	return result;
}
