/* The version of ELPA's interface that this library has. */
#define ELPA_API_VERSION 20231101
#define ELPA_AUTOTUNE_API_VERSION 20231101
