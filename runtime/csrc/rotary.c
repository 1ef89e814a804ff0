/* refdist._core.rotate. The input is [outer, inner, heads, width], with its last dimension
 * contiguous, and a token is one [outer, inner] place. The output is contiguous. */
#include "binding.h"

#include <stdlib.h>

typedef struct {
    const rd_kernels *kernels;
    int dtype, neighbours;
    char *out;
    const char *in, *cos, *sin; /* The tables are double for double, and otherwise float. */
    const int64_t *rows;        /* Of the tables, for each token. */
    Py_ssize_t inner, heads, width, strides[3];
} rotation;

/* `wide` has room for two heads of floats, through which half precision goes. */
static void rotate_tokens(const rotation *job, Py_ssize_t start, Py_ssize_t stop, float *wide) {
    bool is_double = job->dtype == RD_F64, is_half = job->dtype < RD_F32;
    Py_ssize_t item = is_double ? 8 : is_half ? 2 : 4, bytes = job->width * item;
    rd_rotator turn = job->kernels->rotate[is_double][job->neighbours];
    int format = job->dtype == RD_BF16;
    for (Py_ssize_t token = start; token < stop; token++) {
        Py_ssize_t row = job->rows[token] * job->width * (is_double ? 8 : 4);
        Py_ssize_t first = token / job->inner * job->strides[0] + token % job->inner * job->strides[1];
        for (Py_ssize_t head = 0; head < job->heads; head++) {
            const char *in = job->in + (first + head * job->strides[2]) * item;
            char *out = job->out + (token * job->heads + head) * bytes;
            if (is_half) {
                job->kernels->widen[format](wide, in, bytes);
                turn(wide + job->width, wide, job->cos + row, job->sin + row, job->width);
                job->kernels->narrow[format](out, wide + job->width, bytes);
            } else {
                turn(out, in, job->cos + row, job->sin + row, job->width);
            }
        }
    }
}

static int read_pointer(PyObject *number, void *address) {
    if (read_address(number, address) && !*(char **)address)
        PyErr_SetString(PyExc_ValueError, "the address is null");
    return !PyErr_Occurred();
}

PyObject *rotate(PyObject *Py_UNUSED(module), PyObject *args) {
    rotation job;
    const char *name;
    Py_ssize_t start, stop;
    if (!PyArg_ParseTuple(args, "sip(O&O&O&O&O&)(nnn)(nnn)nn", &name, &job.dtype, &job.neighbours,
                          read_pointer, &job.out, read_pointer, &job.in, read_pointer, &job.cos,
                          read_pointer, &job.sin, read_pointer, &job.rows, &job.inner, &job.heads,
                          &job.width, &job.strides[0], &job.strides[1], &job.strides[2], &start,
                          &stop) ||
        !(job.kernels = kernels_named(name)))
        return NULL;
    if (job.dtype < RD_F16 || job.dtype > RD_F64 || job.inner < 1 || job.width < 2 ||
        job.width % 2 || start < 0)
        return PyErr_Format(PyExc_ValueError, "there is no such rotation");
    float *wide = calloc((size_t)job.width, 2 * sizeof(float));
    if (!wide) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    rotate_tokens(&job, start, stop, wide);
    Py_END_ALLOW_THREADS
    free(wide);
    Py_RETURN_NONE;
}
