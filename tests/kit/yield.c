// Preloaded into tests under MPICH, whose ranks otherwise spin through their whole time slice while the rank that they
// wait for has no core. Its build over UCX never yields, whatever MPIR_CVAR_POLLS_BEFORE_YIELD says.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void* worker) {
    static unsigned (*_Atomic progress)(void*);
    // RTLD_NEXT would miss a UCX that was loaded privately.
    if (!progress) progress = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_worker_progress");
    unsigned events = progress(worker);
    if (events == 0) sched_yield();
    return events;
}
