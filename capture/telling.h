/* Whether the runtime reports all its code through callbacks, so that its own files would only repeat that.
 */
#pragma once

enum telling { TELLING_NONE, TELLING_SOON, TELLING_NOW };
