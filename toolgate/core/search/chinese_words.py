"""Common Chinese words with their English, for search. Nothing here is about any one tool."""

# Each entry is the English, and then the Chinese words that mean it.
GLOSSARY = """
    get 获取 获得 取得 得到 取; read 读取 阅读 读; view 查看 看看 检视 看; show 显示 展示;
    query 查询; search 搜索 搜寻 检索 搜; find 查找 寻找 找到 找; look up 查一下 查查 查;
    list 列出 列表 列举 清单; all 所有 全部; browse 浏览; details 详情; describe 描述;
    create 创建 新建 建立 建; add 添加 新增 增加 加入 加; generate 生成 产生; make 制作 做;
    insert 插入; open 打开 开启; update 更新; edit 编辑; modify 修改; change 更改 变更 改动 改;
    set 设置 设定; adjust 调整; resize 调整大小 缩放; replace 替换; fix 修复; patch 补丁;
    delete 删除 删掉 删; remove 移除; clear 清除 清空; clean 清理; reset 重置; forget 忘记;
    write 写入 编写 撰写 写; save 保存 储存 存; store 存储; append 追加; send 发送 传送 发;
    publish 发布; notify 通知; reply 回复; forward 转发; share 分享 共享; subscribe 订阅;
    run 运行 跑; execute 执行; call 调用; trigger 触发; start 启动 开始; restart 重启;
    stop 停止; cancel 取消; close 关闭; terminate 终止 结束; kill 杀死; pause 暂停; wait 等待;
    interrupt 中断; resume 继续; retry 重试; enable 启用; disable 禁用 停用; manage 管理;
    move 移动; rename 重命名 改名 重新命名; copy 复制 拷贝; clone 克隆; fork 复刻 分叉;
    convert 转换 换算; format 格式 格式化; parse 解析; compress 压缩; unzip 解压; split 拆分;
    check 检查 核实 核查 查证; verify 验证; validate 校验; detect 检测; test 测试; debug 调试;
    review 审查 评审 审核 审阅; approve 批准; assign 分配 指派; download 下载; upload 上传;
    import 导入 汇入; export 导出 汇出; sync 同步; backup 备份; archive 归档; load 加载;
    attach 附加; attachment 附件; install 安装; uninstall 卸载; upgrade 升级; build 构建;
    compile 编译; deploy 部署; scale 扩容 缩容 伸缩; apply 应用; migration 迁移;
    compare 比较 对比; diff 差异; calculate 计算; count 计数; sum 求和 相加; sort 排序;
    filter 过滤 筛选; analyze 分析; evaluate 评估; summarize 总结; summary 摘要;
    translate 翻译; explain 解释; recognize 识别; transcribe 转录 转写; select 选择;
    navigate 导航 跳转; visit 访问; back 返回 后退; refresh 刷新; fetch 抓取; crawl 爬取 爬虫;
    extract 提取; monitor 监控 监测; track 跟踪 追踪; recommend 推荐; advice 建议;
    advisor 顾问; ask 询问 提问 咨询 问; question 疑问; answer 回答 答案; merge 合并;
    restore 恢复 还原; undo 撤销; rollback 回滚; push 推送; pull 拉取; commit 提交;
    switch 切换; checkout 检出; checkout branch 切换分支; click 点击 单击; hover 悬停;
    drag 拖拽 拖动; scroll 滚动; fill 填写 填充; input 输入; output 输出; press key 按键;
    login 登录 登入; register 注册; connect 连接; print 打印; play 播放; record 记录;
    buy 购买 买; shop 购物; book 预订 预约; predict 预测; forecast 预报; draw 绘制 绘画 画;
    remember 记住; memory 记忆; recall 回忆; think 思考; reasoning 推理; plan 计划 规划;
    delegate 委派 委托; subagent 子代理 子智能体; agent 代理 智能体; parallel 并行;
    background 后台; process 进程; thread 线程; session 会话; conversation 对话; goal 目标;
    skill 技能; model 模型; prompt 提示词; context 上下文; workflow 工作流; plugin 插件;
    web 网页 网上 上网 联网 互联网; network 网络 网路; web search 网络搜索 网路搜寻;
    website 网站; page 页面; url 网址; link 链接 连结; browser 浏览器; tab 标签页; window 窗口;
    button 按钮; form 表单; dialog 对话框 弹窗; element 元素; console 控制台; screen 屏幕;
    mouse 鼠标; keyboard 键盘; desktop 桌面; clipboard 剪贴板; size 大小 尺寸; name 名称 名字;
    file 文件 档案; directory 目录; folder 文件夹 资料夹; path 路径; document 文档; tree 树;
    image 图片 图像 图; photo 照片; icon 图标; generate image 文生图 生图; screenshot 截图 截屏;
    snapshot 快照; video 视频 影片; movie 电影; audio 音频; voice 语音; music 音乐; song 歌曲;
    chart 图表; graph 图谱; spreadsheet 表格; table 表 数据表; field 字段; index 索引;
    slide 幻灯片; presentation 演示 演示文稿; template 模板; text 文本 文字; content 内容;
    title 标题; source 来源; result 结果; email 邮件 电子邮件; inbox 邮箱 收件箱; draft 草稿;
    message 消息 讯息; chat 聊天; channel 频道; emoji 表情; comment 评论 留言; note 笔记;
    issue 工单 议题 问题; bug 缺陷; task 任务; todo 待办 待办事项; project 项目 专案; board 看板;
    sprint 冲刺 迭代; milestone 里程碑; repository 仓库 代码库; branch 分支; request 请求;
    code 代码 程式码 源码; script 脚本; function 函数; variable 变量; type 类型; api 接口;
    command 命令 指令; terminal 终端 命令行; database 数据库 资料库; cache 缓存; queue 队列;
    server 服务器 伺服器; service 服务; container 容器; cluster 集群; node 节点; port 端口;
    namespace 命名空间; resource 资源; environment 环境; system 系统; device 设备;
    application 应用程序; pipeline 流水线; performance 性能; log 日志; history 历史 历史记录;
    knowledge 知识; entity 实体; relation 关系; user 用户 使用者; member 成员; team 团队;
    organization 组织; account 账号 账户; profile 资料; customer 客户; contact 联系人;
    label 标签; configuration 配置; error 错误 报错; exception 异常; alert 告警 警报;
    status 状态; permission 权限; password 密码; secret 密钥; token 令牌; security 安全;
    vulnerability 漏洞; version 版本; package 软件包; dependency 依赖; calendar 日历;
    schedule 日程 定时; meeting 会议; event 事件; reminder 提醒; time 时间 几点; timezone 时区;
    date 日期; today 今天; tomorrow 明天; yesterday 昨天; current 当前 目前; now 现在;
    latest 最新; recent 最近; new 新的 新; multiple 多个; batch 批量; local 本地; remote 远程;
    popular 热门; trending 热点 热搜 热榜; news 新闻 资讯; article 文章; blog 博客; paper 论文;
    research 研究 调研; academic 学术; weather 天气; temperature 温度 气温; rain 下雨;
    location 位置; place 地点; address 地址; map 地图; directions 路线; distance 距离;
    elevation 海拔; nearby 附近; coordinate 坐标; city 城市; travel 旅行 旅游; hotel 酒店 住宿;
    flight 航班 机票; train 火车 列车 高铁 火车票; car 汽车 车辆; restaurant 餐厅;
    food 美食 食物; recipe 菜谱 食谱; price 价格; cost 费用 成本; stock 股票; finance 金融 财务;
    currency 货币; exchange rate 汇率; encrypt 加密; crypto 加密货币; payment 支付; refund 退款;
    order 订单; invoice 发票; discount 优惠; product 商品 产品; company 公司 企业;
    job 职位 招聘; cv 简历; house 房屋; law 法律; health 健康; medical 医疗; fitness 健身;
    course 课程; learn 学习; game 游戏; gift 礼物; random 随机; report 报告 报表; data 数据;
    statistics 统计; metric 指标; information 信息; language 语言; english 英文 英语;
    commit log 提交记录 提交历史; stage 暂存; encode 编码; geocode 地理编码; handle 处理;
    press 按下; key 键; number 数字;
    chinese 中文; tool 工具; use 使用 用; need 需要; want 想要 想 要; help 帮助;
    a 一个 一张 一份 一条 一篇 一封 一段 一幅 一首 一些 个 张; the 这个 这些 那个 这张 这 那 该;
    please 帮我 帮忙 请问 麻烦 给我 一下 请; my 我的 我们 我; can 可以 能否 是否 能;
    how 如何 怎么; what 什么 哪些; and 以及 还有 另外 并且 和 与 并; then 然后; about 关于;
    to 给 到 向 把 将 为 成; in 里面 在 里 中 上; from 从; do 进行 了 吗 吧 呢
"""

# The traditional forms of the glossary's characters, each followed by its simplified form.
TRADITIONAL = """
    獲获 讀读 閱阅 檢检 視视 顯显 詢询 尋寻 舉举 單单 瀏浏 覽览 詳详 創创 產产 製制 開开 啟启 編编
    輯辑 變变 動动 設设 調调 縮缩 換换 復复 複复 補补 刪删 記记 寫写 儲储 發发 傳传 佈布 轉转 訂订
    運运 執执 觸触 關关 閉闭 終终 結结 殺杀 暫暂 斷断 繼继 續续 試试 貝贝 壓压 實实 證证 驗验 測测
    審审 評评 準准 載载 導导 匯汇 備备 歸归 檔档 裝装 級级 構构 譯译 擴扩 應应 遷迁 較较 對对 異异
    計计 數数 過过 濾滤 篩筛 總总 釋释 識识 別别 錄录 選选 擇择 訪访 問问 後后 蟲虫 監监 蹤踪 薦荐
    議议 顧顾 諮咨 題题 併并 並并 還还 銷销 滾滚 點点 擊击 懸悬 輸输 鍵键 註注 冊册 連连 購购 買买
    預预 約约 報报 繪绘 畫画 憶忆 規规 劃划 體体 臺台 進进 線线 會会 話话 標标 詞词 網网 頁页 聯联
    絡络 鏈链 籤签 鈕钮 彈弹 盤盘 貼贴 稱称 夾夹 資资 徑径 樹树 圖图 頻频 電电 語语 樂乐 譜谱 據据
    燈灯 內内 來来 郵邮 訊讯 論论 筆笔 務务 辦办 項项 專专 衝冲 倉仓 庫库 碼码 請请 腳脚 類类 緩缓
    隊队 節节 間间 環环 統统 誌志 歷历 曆历 係系 戶户 員员 團团 組组 織织 帳账 賬账 繫系 錯错 誤误
    狀状 態态 權权 鑰钥 軟软 賴赖 時时 幾几 區区 當当 現现 個个 遠远 熱热 聞闻 學学 術术 氣气 溫温
    離离 遊游 機机 車车 鐵铁 輛辆 廳厅 價价 費费 財财 貨货 幣币 優优 業业 職职 簡简 醫医 療疗 課课
    習习 戲戏 禮礼 隨随 張张 條条 這这 該该 幫帮 煩烦 給给 們们 麼么 與与 於于 將将 為为 裡里 從从
    嗎吗 處处
"""
