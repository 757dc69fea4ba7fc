/* Colleagues learn their mean salary, and each learns whether they earn more than that.
 *
 *     tacit launch --parties 3 -- build/examples/salaries
 */
#include <stdio.h>

#include <tacit/tacit.h>

int main(void) {
    tacit_party *party;
    if (tacit_join(&party, NULL) != TACIT_OK) {
        fprintf(stderr, "%s\n", tacit_error(party));
        tacit_leave(party);
        return 1;
    }
    int me = tacit_rank(party);
    int colleagues = tacit_parties(party);
    double my_salary = me == 1 ? 74500 : 50000 + 5000 * me; /* in earnest, from a private file */

    /* Every party makes the same calls, and only an input's owner reads its values. */
    tacit_tensor salaries[TACIT_MAX_PARTIES];
    for (int owner = 0; owner < colleagues; owner++) {
        salaries[owner] = tacit_input(party, "salary", owner, TACIT_SHAPE(1), &my_salary);
    }
    tacit_tensor mean = tacit_mean(tacit_concat(salaries, colleagues, 0), TACIT_ALL_AXES, false);

    double mean_value = 0;
    double earns_more = 0;
    tacit_opening openings[TACIT_MAX_PARTIES + 1] = {{mean, TACIT_ALL, &mean_value, 1}};
    for (int owner = 0; owner < colleagues; owner++) {
        openings[owner + 1] = (tacit_opening){tacit_gt(salaries[owner], mean), owner,
                                              owner == me ? &earns_more : NULL, 1};
    }

    /* Nothing has run so far, and any mistake above comes out here. */
    tacit_status status = tacit_open_many(openings, colleagues + 1);
    if (status == TACIT_OK) {
        printf("party %d: the mean is %.2f, and I earn %s\n", me, mean_value,
               earns_more ? "more" : "no more");
    } else {
        fprintf(stderr, "%s\n", tacit_error(party));
    }
    tacit_leave(party);
    return status != TACIT_OK;
}
