/*
 * Preloaded, this stands between fabcheck and each driver's file and library. It appends every call
 * to $SABOTEUR_LOG, or with $SABOTEUR_PLAN set to "fail|hang NTH CALL", only the calls that it
 * strikes: in each process, the NTH of that name and all after it. $SABOTEUR_SPARES is how many
 * processes get that far unharmed.
 */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MOST_NOTED = 100 /* of one function's calls */
};

/* What a function returns when it fails. The first pattern that matches counts. */
static const struct failure {
	const char *pattern;
	long value;
} failures[] = {
	{ "cublas*", 13 },   /* CUBLAS_STATUS_EXECUTION_FAILED */
	{ "cu[A-Z]*", 999 }, /* CUDA_ERROR_UNKNOWN */
	{ "nvml*", 999 },    /* NVML_ERROR_UNKNOWN */
	{ "nccl*", 2 },      /* ncclSystemError */
	{ "ibv_poll_cq", -1 }, { "ibv_query_gid", -1 }, { "ibv_alloc_*", 0 }, { "ibv_create_*", 0 },
	{ "ibv_get_*", 0 },    { "ibv_open_*", 0 },     { "ibv_reg_*", 0 },   { "ibv_*", EIO },
};

static void note(const char *call)
{
	int fd = (int)syscall(SYS_openat, AT_FDCWD, getenv("SABOTEUR_LOG"),
			      O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	dprintf(fd, "%d %s\n", getpid(), call);
	close(fd);
}

/* Each process that asks adds a byte to a file, and so learns its place. */
static bool is_spared(void)
{
	const char *spares = getenv("SABOTEUR_SPARES");
	static off_t place;
	char path[PATH_MAX];
	int fd;

	if (!spares)
		return false;
	if (!place) {
		snprintf(path, sizeof(path), "%s.places", getenv("SABOTEUR_LOG"));
		fd = (int)syscall(SYS_openat, AT_FDCWD, path,
				  O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
		place = write(fd, "x", 1) == 1 ? lseek(fd, 0, SEEK_CUR) : 0;
		close(fd);
	}
	return place <= strtol(spares, NULL, 10);
}

static bool strikes(const char *call, _Atomic unsigned long *calls)
{
	const char *plan = getenv("SABOTEUR_PLAN");
	unsigned long nth;
	char *name;

	if (!plan) {
		if (++*calls <= MOST_NOTED)
			note(call);
		return false;
	}
	nth = strtoul(strchr(plan, ' '), &name, 10);
	if (strcmp(name + 1, call) != 0 || ++*calls < nth || is_spared())
		return false;
	note(call);
	while (strncmp(plan, "hang", 4) == 0)
		pause();
	errno = EIO;
	return true;
}

/* A slot passes on more words than any function takes: NCCL's ID alone is 16 of them. */
#define EIGHT(X, n) X(n##0), X(n##1), X(n##2), X(n##3), X(n##4), X(n##5), X(n##6), X(n##7)
#define WORDS(X) EIGHT(X, a), EIGHT(X, b), EIGHT(X, c)
#define PARAMETER(name) long name
#define ARGUMENT(name) name
#define SLOT_ROW(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
/* clang-format off */
#define SLOT_BLOCK(X, n) \
	SLOT_ROW(X, n##0) SLOT_ROW(X, n##1) SLOT_ROW(X, n##2) SLOT_ROW(X, n##3) \
	SLOT_ROW(X, n##4) SLOT_ROW(X, n##5) SLOT_ROW(X, n##6) SLOT_ROW(X, n##7)
/* clang-format on */
#define SLOTS(X) SLOT_BLOCK(X, 00) SLOT_BLOCK(X, 01) /* numbered in octal */

typedef long any_function(WORDS(PARAMETER));

static struct slot {
	const char *name;
	any_function *real;
	long failure;
	_Atomic unsigned long calls;
} slots[0200];

static void *stand_before(const char *name, void *real);

static long pass_on(struct slot *slot, WORDS(PARAMETER))
{
	long result =
		strikes(slot->name, &slot->calls) ? slot->failure : slot->real(WORDS(ARGUMENT));

	/* These two are reached through the context, not by name. */
	if (result && strcmp(slot->name, "ibv_open_device") == 0) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		struct ibv_context_ops *ops = &((struct ibv_context *)result)->ops;

		*(void **)&ops->post_send =
			stand_before("ibv_post_send", *(void **)&ops->post_send);
		*(void **)&ops->poll_cq = stand_before("ibv_poll_cq", *(void **)&ops->poll_cq);
	}
	return result;
}

#define DEFINE_ENTRY(n)                                     \
	static long enter_##n(WORDS(PARAMETER))             \
	{                                                   \
		return pass_on(&slots[n], WORDS(ARGUMENT)); \
	}
SLOTS(DEFINE_ENTRY)
#define ENTRY(n) enter_##n,
static any_function *const entries[] = { SLOTS(ENTRY) };

static void *stand_before(const char *name, void *real)
{
	const struct failure *failure = failures;
	size_t index = 0;

	while (fnmatch(failure->pattern, name, 0) != 0)
		if (++failure == failures + sizeof(failures) / sizeof(*failures))
			return real;
	while (slots[index].name && strcmp(slots[index].name, name) != 0)
		if (++index == sizeof(slots) / sizeof(*slots))
			errx(EXIT_FAILURE, "the saboteur needs more slots");
	slots[index].name = strdup(name);
	slots[index].failure = failure->value;
	*(void **)&slots[index].real = real;
	return *(void *const *)&entries[index];
}

void *dlsym(void *restrict library, const char *restrict name)
{
	static const char *const versions[] = { "GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5" };
	static void *(*real)(void *, const char *);
	void *address;

	for (size_t i = 0; !real && i < sizeof(versions) / sizeof(*versions); i++)
		*(void **)&real = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
	if (!real)
		abort();
	/* A tail call, since what is next depends on who asks. */
	if (library == RTLD_NEXT || library == RTLD_DEFAULT)
		return real(library, name);
	address = real(library, name);
	return address ? stand_before(name, address) : NULL;
}

static bool strikes_file(const char *path)
{
	_Atomic unsigned long calls = 0;

	return (strncmp(path, "/sys/", 5) == 0 || strncmp(path, "/proc/driver/", 13) == 0) &&
	       faccessat(AT_FDCWD, path, F_OK, 0) == 0 && strikes(path, &calls);
}

int open(const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = va_arg(args, mode_t);
	va_end(args);
	return !(flags & O_DIRECTORY) && strikes_file(path) ? -1
							    : openat(AT_FDCWD, path, flags, mode);
}

DIR *opendir(const char *path)
{
	int fd = strikes_file(path) ? -1 : openat(AT_FDCWD, path, O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

/* Runs that share an imaginary node need not take turns. */
int flock(int fd, int operation)
{
	return 0;
}
