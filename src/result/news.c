#include "result/news.h"

struct report news_as_state(const struct news *news)
{
	struct report state = *news->report;

	state.results = (struct results){ 0 };
	EACH(result, news->report->results)
		*PUSH(state.results) = *result;
	EACH(result, state.results)
		if (result->gave_way)
			result->status = STATUS_SKIP;
	EACH(result, news->carried)
		*PUSH(state.results) = *result;
	return state;
}
