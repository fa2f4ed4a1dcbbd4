#include "tools/gostctl/writer.h"

#include <assert.h>
#include <string.h>

static void *write_queue(void *argument)
{
    struct writer *writer = argument;
    int r = 0;

    pthread_mutex_lock(&writer->lock);
    while (writer->written < writer->pushed || !writer->stopping) {
        if (writer->written == writer->pushed) {
            pthread_cond_wait(&writer->changed, &writer->lock);
            continue;
        }
        size_t at = writer->written % WRITER_QUEUE;
        pthread_mutex_unlock(&writer->lock);
        if (r == 0)
            r = writer->sink.write(writer->sink.context, writer->queue[at].data, writer->queue[at].size,
                                   &writer->error);
        pthread_mutex_lock(&writer->lock);
        writer->result = r;
        writer->written++;
        pthread_cond_signal(&writer->changed);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

int writer_start(struct writer *writer, struct sink sink, struct error *error)
{
    *writer = (struct writer){ .sink = sink, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };
    int code = pthread_create(&writer->thread, NULL, write_queue, writer);
    return code ? fail(error, code, "cannot start a thread: %s", strerror(code)) : 0;
}

void writer_push(struct writer *writer, const void *data, size_t size)
{
    pthread_mutex_lock(&writer->lock);
    assert(writer->pushed - writer->written < WRITER_QUEUE);
    size_t at = writer->pushed++ % WRITER_QUEUE;
    writer->queue[at].data = data;
    writer->queue[at].size = size;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

int writer_wait(struct writer *writer, unsigned backlog, struct error *error)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->pushed - writer->written > backlog)
        pthread_cond_wait(&writer->changed, &writer->lock);
    int r = writer->result;
    pthread_mutex_unlock(&writer->lock);
    if (r < 0)
        *error = writer->error;
    return r;
}

void writer_stop(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->stopping = true;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    pthread_join(writer->thread, NULL);
}
