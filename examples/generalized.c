/* The lowest tones of a string, by linear finite elements: K x = w M x. */
#include <slate.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    enum { n = 200, nb = 16 };
    static double k[n * n], m[n * n], x[n * n], w[n];
    int rows[n], cols[n];
    slate_context *ctx;
    MPI_Init(&argc, &argv);
    if (slate_create(MPI_COMM_WORLD, 0, 0, 'R', SLATE_HOST, &ctx)) return puts(slate_message()), 1;
    int height = slate_own_rows(ctx, n, nb, rows), width = slate_own_cols(ctx, n, nb, cols);
    for (int j = 0; j < width; j++)
        for (int i = 0; i < height; i++) {
            int distance = abs(rows[i] - cols[j]);
            k[i + j * height] = (distance == 0 ? 2 : -(distance == 1)) * (n + 1.0);
            m[i + j * height] = (distance == 0 ? 4 : distance == 1) / (6 * (n + 1.0));
        }
    slate_matrix a = slate_wrap(ctx, k, n, n, nb), b = slate_wrap(ctx, m, n, n, nb), z = slate_wrap(ctx, x, n, n, nb);
    if (slate_hegv(ctx, 1, 'L', &a, &b, w, &z, NULL, NULL)) return puts(slate_message()), 1;
    printf("lowest: %.4f %.4f\n", w[0], w[1]);
    slate_free(ctx);
    return MPI_Finalize();
}
