"""General knowledge of words, for search. Nothing here is about any one tool."""

STOP_WORDS = frozenset(
    """
    a about above after again also am an and any anyone anything are aren as at be because been
    before being between both but by can cannot could couldn d did didn do does doesn doing don
    during e each eg either etc even ever every for from further g had has hasn have haven having
    he hello her here hers hey hi him his how however i ie if in into is isn it its itself just
    kindly ll m may maybe me might mine more most much must my myself no nor not of on once only
    onto or other our ours own per please quite rather re really s same shall she should so some
    someone something such sure t than thank thanks that the their theirs them then there these
    they this those though through thus to too until upon us ve very via was wasn we were what
    whatever when where whether which while who whom whose why will with within without won would
    yes yet you your yours
    """.split()  # noqa: SIM905
)

# How people ask, rather than what for. These count, but for little.
FILLER = """
    able allow appreciate assist assistance available based best better capability certain come
    detailed different easy enable give go going good great help helpful hope idea include including
    information interested kind know let like looking lot make many need particular possible
    provide related regarding relevant several specific specifically support take tell thing tool
    try type use useful using various want way well wish wonder
    帮我 帮忙 我想 我要 想要 需要 可以 一下 一个 一些 这个 这些 我们 我的 请问 是否 如何 什么 进行
    使用 提供 包括 相关 工具 知道 了解 希望 能否 以及 还有 另外 然后
"""

_SHORT_FORMS = """
    addr address, app application, arg argument, auth authentication, calc calculate,
    cfg configuration, cmd command, config configuration, db database, del delete,
    dep dependency, dir directory, doc document, env environment, exec execute, fn function,
    func function, gh github, img image, info information, js javascript,
    k8s kubernetes, lib library, md markdown, mkdir create directory, mr merge request,
    msg message, num number, org organization, param parameter, pic picture, pkg package,
    pr pull request, py python, repo repository, rm remove, spec specification,
    stat statistics, tz timezone, txt text
"""
ABBREVIATIONS = {
    short + plural: full.split()
    for short, _, full in (entry.strip().partition(" ") for entry in _SHORT_FORMS.split(","))
    for plural in ("", "s")
}

# Words that can stand for each other, in groups. A word may be in several.
# First the verbs in which sibling tools differ.
ACTIONS = """
    get fetch retrieve read show view display see obtain inspect describe details
    获取 读取 查看 查询;
    list enumerate show all browse 列出 列表 所有;
    search find lookup look query locate discover seek grep 搜索 查找 查询 检索 寻找 搜寻;
    create add new make generate insert open 创建 新建 添加 生成 新增 建立 制作;
    update edit modify change set patch alter replace revise adjust 更新 修改 编辑 设置 调整 更改;
    delete remove erase drop destroy clear purge discard forget trash 删除 移除 清除
"""

EQUIVALENTS = """
    write save store persist 写入 保存 存储; send post publish notify 发送 发布 通知;
    run execute invoke evaluate launch trigger 运行 执行; start begin launch 开始 启动;
    stop end halt cancel abort terminate kill close quit 停止 取消 关闭 终止;
    move rename relocate transfer 移动 命名; copy duplicate clone 复制;
    convert transform turn 转换 换算; check verify validate test 检查 验证 校验 检测;
    download fetch 下载; upload attach 上传; compare diff difference comparison 比较 对比;
    calculate compute calculator math arithmetic 计算;
    analyze analyse analysis analytics assess examine evaluate 分析 评估;
    summarize summarise summary overview digest 总结 摘要; translate translation translator 翻译;
    reply respond answer 回复; select choose pick 选择;
    navigate visit browse open goto 打开 访问 导航; scrape crawl extract 抓取 爬取 提取;
    monitor watch track 监控 监测 跟踪 追踪; recommend suggest recommendation advice tip 推荐 建议;
    merge combine join 合并; restore recover resume 恢复; undo revert rollback 撤销 回滚;
    click tap press 点击; buy purchase shop order 购买 购物; book reserve reservation 预订 预约;
    predict forecast prediction 预测 预报; draw paint sketch 绘制 绘画;
    remember memorize memory recall 记忆 记住; delegate subagent 委派 代理;
    web internet online 网页 网络 联网 上网; website site webpage page url 网站 网页 页面;
    url link 链接 网址; browser 浏览器; file 文件; directory folder 目录 文件夹;
    document documentation manual 文档; image picture photo photograph visual 图片 图像 照片;
    screenshot capture snapshot 截图 截屏; video movie film clip 视频 电影;
    audio sound voice speech 音频 语音; music song playlist 音乐 歌曲;
    chart graph plot diagram visualize 图表; spreadsheet excel sheet workbook xlsx csv 表格;
    presentation slide powerpoint ppt pptx deck 幻灯片 演示; text 文本; content 内容;
    email mail inbox 邮件 邮箱; message chat 消息; comment remark 评论; note memo 笔记;
    issue ticket bug 工单 缺陷; task todo 任务 待办; project 项目; repository 仓库; branch 分支;
    commit 提交; code 代码; command shell terminal 命令 终端; database sql 数据库;
    log history 日志 历史; user member people person account 用户 成员;
    customer client contact 客户; tag label 标签; configuration setting preference option 配置;
    error failure exception 错误; status state 状态; permission access restriction 权限;
    password secret credential 密码; version release 版本; package library dependency module;
    calendar schedule agenda 日历 日程; event meeting appointment 会议; time clock 时间;
    date day today 日期 今天; current now 当前 现在; latest recent newest 最新 最近;
    trending popular hot top 热门 热点 热搜 热榜; news headline 新闻 资讯;
    article blog post essay 文章; paper publication 论文;
    research academic scholarly scientific study 研究 学术; weather 天气;
    location place address 位置 地点 地址; map 地图; route direction 路线; nearby near local 附近;
    coordinate latitude longitude geocode 坐标; city town 城市; elevation altitude height;
    travel trip vacation holiday journey tour 旅行 旅游; hotel accommodation lodging 酒店 住宿;
    flight airline plane 航班 机票; train rail railway 火车 列车 高铁;
    car vehicle automobile 汽车 车辆; restaurant dining 餐厅; food meal dish 美食 食物;
    recipe cook 菜谱 食谱; price cost quote 价格; stock share equity ticker 股票;
    finance financial 金融 财务; currency money 货币 汇率; crypto cryptocurrency bitcoin 加密;
    payment pay 支付; invoice bill 发票; discount coupon deal promotion 优惠;
    product item goods 商品 产品; company business firm 公司 企业;
    job career employment vacancy 职位 招聘; resume cv 简历; house home property apartment 房屋;
    law legal legislation 法律; health medical medicine 健康 医疗; exercise workout fitness 健身;
    course class lesson tutorial 课程; learn study education 学习; game gaming 游戏;
    gift present 礼物; random 随机; report 报告; data dataset 数据; statistics metric 统计
"""

# People name the particular thing, and tools the general one: who asks for rain needs the weather.
TOPICS = """
    weather: rain snow temperature wind humidity storm sunny cloudy climate umbrella;
    finance stock market: invest investment investor dividend earnings portfolio bond fund etf
    trading;
    finance: bank budget loan mortgage tax debt interest saving revenue profit inflation economy;
    currency exchange: dollar euro yen yuan pound usd eur gbp jpy cny forex;
    crypto: blockchain ethereum btc eth nft coin wallet defi;
    shop product: buy purchase cheap affordable brand retailer cart sale;
    travel: flight hotel itinerary destination tourist sightseeing attraction airport visa abroad;
    place map: restaurant cafe museum park street neighborhood distance;
    route: drive walk commute transit bus subway traffic;
    food recipe: breakfast lunch dinner ingredient cuisine vegan vegetarian bake dessert;
    health: diet nutrition calorie symptom disease doctor drug patient clinical therapy;
    sport: football soccer basketball baseball tennis hockey cricket league tournament;
    game: chess puzzle player trivia quiz;
    music: album artist band singer lyrics guitar piano chord melody;
    video: youtube actor episode tv cinema; audio: podcast mp3 wav recording speak;
    image: png jpg jpeg gif svg logo icon illustration wallpaper; document file: pdf docx markdown;
    book: novel author literature fiction; news: politics election breaking journalism newspaper;
    research paper: journal citation thesis literature arxiv;
    learn course: student teacher school university exam homework;
    job: hire salary recruit interview employer internship;
    house: rent mortgage bedroom estate landlord;
    law: court attorney lawyer regulation statute contract;
    language translate: english chinese spanish french german japanese korean italian russian;
    calculate: sum multiply divide subtract equation formula percentage integral;
    code: python javascript typescript java rust programming developer debug compile;
    repository git: commit branch fork; database: table postgres postgresql mysql sqlite;
    kubernetes: pod cluster helm; container: docker; web search: google bing;
    marketing: seo advertise ad campaign; social: tweet twitter instagram facebook reddit follower;
    security: vulnerability malware cve phishing; calendar: meeting appointment reminder deadline;
    time date: timezone tomorrow yesterday hour; space: planet astronomy rocket satellite galaxy;
    file: disk
"""
