/* An MPI of one rank, with MPICH's binary interface, for a processor that is only emulated. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int is_started;

int MPIR_Dup_fn(void) { return 0; }
int PMPI_Initialized(int *flag) { return *flag = is_started, 0; }
int MPI_Initialized(int *flag) { return PMPI_Initialized(flag); }
int MPI_Init_thread(void *argc, void *argv, int level, int *given) { return is_started = 1, *given = level, 0; }
int MPI_Finalize(void) { return 0; }
int MPI_Finalized(int *flag) { return *flag = 0; }
int MPI_Abort(int comm, int status) { exit(status); }
int MPI_Query_thread(int *level) { return *level = 1, 0; }
int MPI_Is_thread_main(int *flag) { return *flag = 1, 0; }
double MPI_Wtime(void) { return (double)clock() / CLOCKS_PER_SEC; }

int MPI_Get_processor_name(char *text, int *len) { return *len = strlen(strcpy(text, "serial")), 0; }
int MPI_Get_library_version(char *text, int *len) { return MPI_Get_processor_name(text, len); }
int MPI_Error_string(int code, char *text, int *len) { return *len = strlen(strcpy(text, "there is one rank")), 0; }

int MPI_Comm_rank(int comm, int *rank) { return *rank = 0; }
int MPI_Comm_size(int comm, int *size) { return *size = 1, 0; }
int MPI_Comm_compare(int comm, int other, int *relation) { return *relation = 0; }
int MPI_Comm_split(int comm, int colour, int key, int *part) { return *part = comm, 0; }
int MPI_Comm_split_type(int comm, int kind, int key, int info, int *part) { return *part = comm, 0; }
int MPI_Comm_set_errhandler(int comm, int handler) { return 0; }
int MPI_Comm_free(int *comm) { return 0; }

/* One rank has no use for these. */
#define FAILS(name) \
    int name(void) { return 1; }
FAILS(MPI_Comm_create_keyval)
FAILS(MPI_Comm_get_attr)
FAILS(MPI_Comm_set_attr)
FAILS(MPI_Isend)
FAILS(MPI_Irecv)
FAILS(MPI_Ibcast)
FAILS(MPI_Iallreduce)
FAILS(MPI_Iallgatherv)
FAILS(MPI_Test)
