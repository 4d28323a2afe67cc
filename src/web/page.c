#include "web/page.h"

#include "base/embed.h"

#ifdef WEB_PAGE_PATH
EMBED(web_page, WEB_PAGE_PATH);
#endif

struct span page_html(struct err *e)
{
#ifdef WEB_PAGE_PATH
    (void)e;
    return EMBEDDED(web_page);
#else
    err_format(e, "this build has no web page, because it was made without Node.js and npm. Build "
                  "it again with them, or use `lapwing top` and `lapwing plot`");
    return NO_SPAN;
#endif
}
