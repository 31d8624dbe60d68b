#include "report/noise.h"

#include <math.h>

#define FALSE_ALARM 0.01
/* Three quarters of a normal distribution lie within this many standard deviations. */
#define THIRD_QUARTILE 1.1503

double noise_factor(double comparisons) {
    /* The normal tail, solved for its bound by two rounds of its asymptotic form. */
    double square = 2 * log(fmax(comparisons, 1) / FALSE_ALARM), bound = square;
    for (int i = 0; i < 2; i++)
        bound = square - log(M_PI / 2 * bound);
    return sqrt(bound);
}

static int compare_sizes(const void *left, const void *right) {
    return COMPARE(fabs(*(const double *)left), fabs(*(const double *)right));
}

double noise_spread(double *differences, size_t count, double independent) {
    if (count == 0)
        return 0;
    qsort(differences, count, sizeof(*differences), compare_sizes);
    return fabs(differences[count * 3 / 4]) / THIRD_QUARTILE * (1 + 1 / sqrt(fmax(independent, 1)));
}
