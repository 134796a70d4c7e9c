/* Usage: DRIVER ... | check_guess SADDLE.xyz
   Checks that the guess on standard input has a high confidence and a low get_distance RMSD to the saddle. */
#include "harness.h"

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    const geometry saddle = read_geometry(argv[1], OARD_ANGSTROM);
    geometry guess;
    double confidence;
    EXPECT(scanf("%zu confidence=%lf%*[^\n]", &guess.atoms, &confidence) == 2);
    EXPECT(guess.atoms == saddle.atoms);
    EXPECT(confidence > 0.7 && confidence <= 1.0);

    double squared_sum = 0.0, pair_count = 0.0;
    for (size_t i = 0; i < guess.atoms; i++) {
        EXPECT(scanf("%d %lf %lf %lf", &guess.numbers[i], &guess.xyz[i][0], &guess.xyz[i][1], &guess.xyz[i][2]) == 4);
        EXPECT(guess.numbers[i] == saddle.numbers[i]);
        for (size_t j = 0; j < i; j++, pair_count++) squared_sum += pow(get_distance(&guess, i, j) - get_distance(&saddle, i, j), 2);
    }
    EXPECT(sqrt(squared_sum / pair_count) < 0.15);
    return EXIT_SUCCESS;
}
