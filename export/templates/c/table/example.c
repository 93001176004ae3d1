// Labels rows of features. Each line of standard input holds PONDEAR_INPUTS numbers, in the order of
// pondear_columns, with commas or blanks between. Each line of output holds a confidence, a tab and a label,
// and then the same for each further label, if the model gives several.
#include <stdio.h>

#include "pondear_scaling.h"

static uint32_t arena[PONDEAR_ARENA_WORDS];
static pondear_node node;

int main(void) {
    double feature;
    int column = 0, read;

    pondear_init(&node, &pondear_trained_model, arena);
    while ((read = scanf("%lf%*[, \t\r]", &feature)) == 1 && feature == feature) {
        int next = getchar();
        ungetc(next, stdin);
        node.event.inputs[column] = pondear_scale(column, feature);
        if ((++column == PONDEAR_INPUTS) != (next == '\n' || next == EOF)) break;
        if (column < PONDEAR_INPUTS) continue;

        pondear_judge_inputs(&node);
        printf("%.3f\t%s", node.event.confidence / 255.0, pondear_labels[node.event.label]);
        while (pondear_next_label(&node))
            printf("\t%.3f\t%s", node.event.confidence / 255.0, pondear_labels[node.event.label]);
        printf("\n");
        column = 0;
    }
    if (read == EOF && !column) return 0;
    fprintf(stderr, "Each line must hold %d numbers and nothing else: no header, and no label.\n", PONDEAR_INPUTS);
    return 1;
}
